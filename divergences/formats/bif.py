"""The Bayesian Interchange Format, in double precision.

A ``table`` lists the child slowest and the last parent fastest. Labelled rows may come in any
order, and a ``default`` row fills those that are left.
"""

import math
import re
from itertools import product
from typing import Any, NoReturn

import numpy as np

from divergences.errors import InputError, TooLargeError, amount, listing
from divergences.factors import MAX_TABLE_ENTRIES, Floats
from divergences.models.discrete import BayesNet, DiscreteModel

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_BARE = r'[^\s,;|"(){}]+'
_COMMENT = re.compile(rf"{_QUOTED}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_NAME = re.compile(rf"{_QUOTED}|{_BARE}", re.DOTALL)
_INSIDE = rf'(?:[^"(){{}};]++|{_QUOTED})*+'


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(rf"\s*(?:{source})", re.DOTALL | re.IGNORECASE)


_BLOCK = _pattern(rf"(network|variable)\b({_INSIDE})\{{|(probability)\s*\(({_INSIDE})\)\s*\{{")
_END = _pattern(r"\};?")
_PROPERTY = _pattern(rf'property\b(?:[^";}}]++|{_QUOTED})*+(?:;|(?=\}}))')
_TYPE = _pattern(rf"type\s+discrete\s*\[\s*(\d{{1,9}})\s*\]\s*\{{({_INSIDE})\}}\s*;?")
_ENTRY = _pattern(rf"(?:(table|default)\b|\(({_INSIDE})\))([^;{{}}()]*+);")
_NOISY = re.compile(r"property\s+function\s+(\w+)", re.IGNORECASE)


def _names(text: str) -> list[str]:
    names: list[str] = _NAME.findall(text)
    if '"' not in text:
        return names
    return [re.sub(r'\\(["\\])', r"\1", n[1:-1]) if n[0] == '"' else n for n in names]


def _labels(text: str, count: int) -> list[str]:
    """Names, which may hold bare spaces if commas separate the expected number of them."""
    names = _names(text)
    if len(names) > count and '"' not in text and text.count(",") == count - 1:
        return [name.strip() for name in text.split(",")]
    return names


class _Parser:
    def __init__(self, text: str) -> None:
        # Comments keep their line breaks, so that errors give true line numbers.
        self.text = _COMMENT.sub(
            lambda m: " " + "\n" * m[1].count("\n") if m[1] else m[0], text
        ).rstrip()
        self.position = 0
        self.states: dict[str, list[str]] = {}
        self.families: dict[str, tuple[int, list[str], list[re.Match[str]]]] = {}

    def fail(self, cause: str, position: int | None = None) -> NoReturn:
        start = self.position if position is None else position
        start = len(self.text) - len(self.text[start:].lstrip())
        raise InputError(f"line {self.text.count(chr(10), 0, start) + 1}: {cause}")

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def unexpected(self, wanted: str) -> NoReturn:
        found = self.text[self.position :].lstrip().partition("\n")[0][:40].strip()
        self.fail(f"expected {wanted}, but " + (f"found {found!r}" if found else "the file ends"))

    def statements(self, pattern: re.Pattern[str], wanted: str) -> list[re.Match[str]]:
        """The rest of a block, without its properties."""
        found = []
        while True:
            if match := self.take(pattern):
                found.append(match)
            elif self.take(_END):
                return found
            elif not (match := self.take(_PROPERTY)):
                self.unexpected(f"{wanted} or '}}'")
            elif pattern is _ENTRY and (noisy := _NOISY.search(match[0])):
                self.fail(f"noisy-{noisy[1]} tables are not supported", match.start())

    def read(self) -> BayesNet:
        while self.position < len(self.text):
            start = self.position
            block = self.take(_BLOCK) or self.unexpected("'network', 'variable' or 'probability'")
            if block[3]:
                self.read_probability(start, block[4])
            elif block[1].lower() == "variable":
                self.read_variable(start, _labels(block[2], 1))
            else:
                self.statements(_PROPERTY, "a property")
        if not self.states:
            self.fail("the file declares no variable")
        shapes = {child: self.shape(child) for child in self.families}
        if (entries := sum(map(math.prod, shapes.values()))) > MAX_TABLE_ENTRIES:
            raise TooLargeError(
                f"the tables have {amount(entries)} entries; the limit is "
                f"{amount(MAX_TABLE_ENTRIES)}"
            )
        parents = {child: family[1] for child, family in self.families.items()}
        tables = {child: self.table(child, shape) for child, shape in shapes.items()}
        return BayesNet(self.states, parents, tables)

    def read_variable(self, start: int, names: list[str]) -> None:
        kinds = self.statements(_TYPE, "'type discrete [ n ] { ... };'")
        if len(names) != 1 or len(kinds) != 1:
            self.fail("a variable needs one name and one 'type discrete'", start)
        if names[0] in self.states:
            self.fail(f"{names[0]!r} is declared twice", start)
        count = int(kinds[0][1])
        self.states[names[0]] = states = _labels(kinds[0][2], count)
        if len(states) != count:
            self.fail(f"{names[0]!r} declares {count} states but lists {len(states)}", start)

    def read_probability(self, start: int, header: str) -> None:
        names = _names(header)
        spaced = [name.strip() for name in re.split("[|,]", header)]
        child, *parents = spaced if all(map(self.states.__contains__, spaced)) else names or [""]
        if child in self.families:
            self.fail(f"{child!r} has two tables", start)
        self.families[child] = start, parents, self.statements(_ENTRY, "a row that ends in ';'")

    def shape(self, child: str) -> tuple[int, ...]:
        start, parents, _ = self.families[child]
        if unknown := [name for name in (child, *parents) if name not in self.states]:
            self.fail(f"no variable is declared as {listing(unknown)}", start)
        if len(parents) > 62:
            self.fail(f"{child!r} has {len(parents)} parents; the limit is 62", start)
        return tuple(len(self.states[name]) for name in (*parents, child))

    def numbers(self, entry: re.Match[str], count: int) -> list[float]:
        try:
            values = list(map(float, entry[3].replace(",", " ").split()))
        except ValueError as error:
            self.fail(
                f"expected probabilities, but found {str(error).partition(': ')[2]}", entry.start()
            )
        if len(values) != count:
            self.fail(f"expected {count} probabilities, but found {len(values)}", entry.start())
        return values

    def table(self, child: str, shape: tuple[int, ...]) -> Floats:
        start, parents, entries = self.families[child]
        codes = [{state: code for code, state in enumerate(self.states[p])} for p in parents]
        width, rows = shape[-1], math.prod(shape[:-1])
        given: dict[int, list[float]] = {}
        default = None
        for entry in entries:
            keyword = (entry[1] or "").lower()
            if keyword == "table":
                if len(entries) > 1:
                    self.fail(f"{child!r} has both a table and rows", entry.start())
                return np.reshape(self.numbers(entry, rows * width), (width, rows)).T.reshape(shape)
            if keyword:
                default = self.numbers(entry, width)
                continue
            labels, row = _labels(entry[2], len(parents)), 0
            if len(labels) != len(parents):
                self.fail(
                    f"a row of {child!r} needs a state for each of {listing(parents)}",
                    entry.start(),
                )
            for parent, known, label in zip(parents, codes, labels, strict=True):
                if label not in known:
                    self.fail(
                        f"{parent!r} has no state {label!r}, only {listing(known)}", entry.start()
                    )
                row = row * len(known) + known[label]
            if row in given:
                self.fail(
                    f"the row ({', '.join(labels)}) of {child!r} appears twice", entry.start()
                )
            given[row] = self.numbers(entry, width)
        if default is None and len(given) < rows:
            absent = next(labels for row, labels in enumerate(product(*codes)) if row not in given)
            self.fail(f"the table of {child!r} has no row for ({', '.join(absent)})", start)
        table = np.full((rows, width), default or 0.0)
        table[list(given)] = np.reshape(list(given.values()), (-1, width))
        return table.reshape(shape)


def parse(text: str) -> BayesNet:
    return _Parser(text).read()


def _spelled(name: str) -> str:
    if re.fullmatch(_BARE, name) and "//" not in name and "/*" not in name:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def render(model: Any) -> str:
    if not isinstance(model, DiscreteModel):
        raise InputError(f"BIF holds discrete models, not a {type(model).__name__}")
    net = model.to_bayes_net()
    states = {name: list(map(_spelled, labels)) for name, labels in net.states.items()}
    lines = ["network unknown {", "}"]
    for name, labels in states.items():
        kind = f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};"
        lines += [f"variable {_spelled(name)} {{", kind, "}"]
    for name, table in net.tables.items():
        parents = net.parents[name]
        given = f" | {', '.join(map(_spelled, parents))}" if parents else ""
        lines.append(f"probability ( {_spelled(name)}{given} ) {{")
        rows = table.reshape(-1, table.shape[-1]).tolist()
        for setting, row in zip(product(*map(states.__getitem__, parents)), rows, strict=True):
            head = f"({', '.join(setting)})" if parents else "table"
            lines.append(f"  {head} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"
