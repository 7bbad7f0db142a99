"""Graph files: a network, DOT, GraphML, a bnlearn model string, or a list of edges."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import networkx as nx

import divergences as dv
from divergences import formats
from divergences.errors import InputError, listing
from divergences.files import PathLike, decoded, ending, naming, read_bytes
from divergences.formats import dot, graphml
from divergences.formats.sketches import Sketch
from divergences.graphs import Structure
from gan.data.cells import Row, separator_of, split_rows, tidy

_ARROW = re.compile(r"(<-+>|--?>|→|<--?|←|(?<=\s)--(?=\s)|(?<=\w)--(?=\w))")
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_FAMILY = re.compile(r"\[([^][|]+)(?:\|([^][|]+))?\]|([^\s\"])")
_MODEL_STRING = re.compile(r'\s*(?:\[1\] )?"?(?=\[[^][]+\]\s*(?:\[|"?\s*$))')
_HEADERS = (("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"))


def read_graph(source: PathLike) -> Any:
    """A network, by name or file; a DOT or GraphML file; a bnlearn model string, in a file or
    itself; a CSV of edges; or lines of ``a -> b`` or ``a -- b``.

    A name alone on its line is a variable with no edge.

    >>> list(read_graph("[A][B|A][C|A:B]").edges)
    [('A', 'B'), ('A', 'C'), ('B', 'C')]
    """
    if str(source).lower() in formats.BUNDLED or ending(source) in formats.FORMATS:
        return dv.load(source)
    if isinstance(source, str) and _MODEL_STRING.match(source):
        return _families(source).graph()
    with naming(source):
        data = read_bytes(Path(source))
        if ending(source) == ".graphml":
            return graphml.parse(data).graph()
        if ending(source) in (".dot", ".gv") or dot.starts(data):
            return dot.parse(data).graph()
        if ending(source) == ".xlsx":
            from gan.data.workbooks import Worksheet

            return _rows(Worksheet(data).rows()).graph()
        return _text(decoded(data)).graph()


def _text(text: str) -> Sketch:
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    bare = [_COMMENT.sub("", line.rstrip("\r\n")) for line in lines]
    if _MODEL_STRING.match(uncommented := "\n".join(bare)):
        return _families(uncommented)
    # A table's column may itself be named with an arrow.
    first = next(filter(str.strip, bare), "")
    tabular = tuple(re.findall(r"\w+", first.lower())) in _HEADERS and not _ARROW.search(first)
    arrows = not tabular and any(map(_ARROW.search, bare))
    if arrows:
        return _arrows(bare)
    # A column's name may start with #, so in a CSV a comment is no row that starts with one.
    separator = separator_of(uncommented)
    comment = re.compile(rf"\s*#(?:[#\s]|[^{separator}]*$)")
    kept = ("\n" if comment.match(line) else line for line in lines)
    return _rows(split_rows(kept, separator))


def _families(text: str) -> Sketch:
    """bnlearn's [child|parent:parent]. R prints it after [1], in quotes."""
    sketch, line, start = Sketch(), 1, 0
    opening = _MODEL_STRING.match(text)
    for family in _FAMILY.finditer(text, opening.end() if opening else 0):
        line, start = line + text.count("\n", start, family.start()), family.start()
        if family[3]:
            raise InputError(f"line {line}: expected [A] or [B|A], but found {text[start:][:40]!r}")
        sketch.add_node(family[1], line)
        for parent in family[2].split(":") if family[2] else ():
            sketch.add_edge(parent, "->", family[1], line)
    return sketch


def _arrows(lines: list[str]) -> Sketch:
    sketch = Sketch()
    for line, text in enumerate(lines, 1):
        if text := text.strip().rstrip(";"):
            parts = list(map(str.strip, _ARROW.split(text)))
            names = [re.sub(r'^"(.*)"$', r"\1", name) for name in parts[::2]]
            sketch.add_node(names[0], line)
            for tail, arrow, head in zip(names, parts[1::2], names[1:], strict=False):
                sketch.add_edge(tail, arrow, head, line)
    return sketch


def _rows(found: Iterable[Row]) -> Sketch:
    rows = [(line, list(map(tidy, cells))) for line, cells in found]
    for place, (_, cells) in enumerate(rows):
        names = [cell.lower().lstrip("#") for cell in cells]
        if header := next((pair for pair in _HEADERS if set(pair) <= set(names)), None):
            ends = list(map(names.index, header))
            rows = [(n, [row[e] for e in ends if e < len(row)]) for n, row in rows[place + 1 :]]
            break
    sketch = Sketch()
    for line, cells in rows:
        if len(names := list(filter(None, cells))) > 2:
            raise InputError(
                f"line {line}: an edge list has the columns from and to, but this row has "
                f"{listing(names)}"
            )
        if len(names) == 2:
            sketch.add_edge(names[0], "->", names[1], line)
        elif names:
            sketch.add_node(names[0], line)
    return sketch


def edge_list(structure: Structure) -> str:
    """A DAG as the CSV text that ``read_graph`` reads."""
    import pandas as pd

    graph = structure.to_networkx()
    rows = [*graph.edges, *((name, None) for name in nx.isolates(graph))]
    commented = any(name.startswith("#") for name in graph)
    return pd.DataFrame(rows, columns=["from", "to"]).to_csv(
        index=False, quoting=csv.QUOTE_ALL if commented else csv.QUOTE_MINIMAL
    )
