"""Learning a DAG from rows, by greedy search on the BIC."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

import numpy as np

from divergences.factors import Floats, Integers
from divergences.graphs import Scope, reachable
from gan.data.columns import MISSING, Numeric
from gan.data.table import Table

Score = Callable[[int, frozenset[int]], float]  # of a variable, given its parents
Move = list[tuple[int, frozenset[int]]]  # new parents for one or two variables

MAX_ROWS = 20_000
_MAX_PARENTS, _CANDIDATES, _MOST_CATEGORIES = 10, 16, 24
_SIDESTEPS = 30


def table_score(codes: Integers, sizes: Sequence[int]) -> Score:
    """The BIC of a conditional probability table."""
    rows = codes.shape[1]

    @cache
    def information(variables: frozenset[int]) -> float:
        cells = np.zeros(rows, np.int64)
        for variable in variables:
            cells = cells * sizes[variable] + codes[variable]
            if cells.max() > 16 * rows:
                cells = np.unique(cells, return_inverse=True)[1]
        counts = np.bincount(cells)
        return float(counts[counts > 0] @ np.log(counts[counts > 0]))

    def score(child: int, parents: frozenset[int]) -> float:
        free = (sizes[child] - 1) * math.prod(sizes[parent] for parent in parents)
        return information(parents | {child}) - information(parents) - math.log(rows) * free / 2

    return score


class Associations:
    """A few features of each column, whitened: its categories, or its score and its curvature."""

    def __init__(self, table: Table) -> None:
        codes, sizes = table.binned(1, _MOST_CATEGORIES)
        blocks = []
        for column, own, size, z in zip(table.columns, codes, sizes, table.values, strict=True):
            features = (own == np.arange(size)[:, None]).astype(np.float64)
            if isinstance(column, Numeric):
                present = np.where(z == MISSING, 0.0, z)
                features = np.vstack([features, present, np.abs(present)])
            features -= features.mean(axis=1, keepdims=True)
            spreads, axes = np.linalg.eigh(features @ features.T)
            kept = spreads > 1e-6
            blocks.append((axes[:, kept] / np.sqrt(spreads[kept])).T @ features)
        self.rows = len(table)
        self.owner = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
        self.places = [np.flatnonzero(self.owner == index) for index in range(len(blocks))]
        stacked = np.vstack(blocks)
        self.correlations = stacked @ stacked.T + 1e-6 * np.eye(len(stacked))

    def strengths(self) -> Floats:
        """For each pair of columns, about twice their mutual information, less its noise."""
        members = (self.owner == np.arange(len(self.places))[:, None]).astype(np.float64)
        return members @ (self.correlations**2 - 1 / self.rows) @ members.T

    def score(self) -> Score:
        """The BIC of regressing a variable's features on its parents' features."""

        @cache
        def volume(variables: frozenset[int]) -> float:
            places = np.concatenate([np.empty(0, int), *(self.places[v] for v in variables)])
            return float(np.linalg.slogdet(self.correlations[places[:, None], places])[1])

        def score(child: int, parents: frozenset[int]) -> float:
            free = len(self.places[child]) * sum(len(self.places[parent]) for parent in parents)
            gain = volume(parents) - volume(parents | {child})
            return (self.rows * gain - math.log(self.rows) * free) / 2

        return score


def climb(
    score: Score,
    start: Sequence[Scope],
    candidates: Sequence[Collection[int]],
    fixed: Collection[int] = (),
    sidesteps: int = 0,
) -> list[Scope]:
    """Add, remove and reverse edges while that helps. Edges among ``fixed`` variables stay.

    Up to ``sidesteps`` moves in a row may fail to help, which crosses plateaus of equivalent DAGs.
    """
    score = cache(score)
    parents = [frozenset(family[:-1]) for family in start]

    def moves(child: int) -> Iterator[tuple[float, int, Move]]:
        own = parents[child]
        for other in sorted({*candidates[child], *own} - {child}):
            if child in fixed:
                continue
            options = [[(child, own ^ {other})]]
            if other in own and other not in fixed:
                options.append([(child, own - {other}), (other, parents[other] | {child})])
            for move in options:
                if all(len(new) <= max(_MAX_PARENTS, len(parents[v])) for v, new in move):
                    yield (
                        round(sum(score(v, new) - score(v, parents[v]) for v, new in move), 6),
                        other,
                        move,
                    )

    def acyclic(move: Move) -> bool:
        changed = [*parents]
        for variable, new in move:
            changed[variable] = new
        return move[-1][0] not in reachable(move[-1][1], changed)

    options = [list(moves(child)) for child in range(len(parents))]
    best, lead, recent, stalled = [*parents], 0.0, list[set[int]](), 0
    while stalled <= sidesteps:
        ranked = sorted((o for own in options for o in own if o[0] > -10), key=lambda o: -o[0])
        allowed = (
            o for o in ranked if lead + o[0] > 1e-3 or {o[1], o[2][0][0]} not in recent[-sidesteps:]
        )
        if (chosen := next((o for o in allowed if acyclic(o[2])), None)) is None:
            break
        gain, other, move = chosen
        recent.append({other, move[0][0]})
        for variable, new in move:
            parents[variable] = new
        touched = {variable for variable, _ in move}
        for child, own in enumerate(parents):
            if child in touched or touched & own:
                options[child] = list(moves(child))
        lead, stalled = lead + gain, stalled + 1
        if lead > 1e-3:
            best, lead, stalled = [*parents], 0.0, 0
    return [(*sorted(own), child) for child, own in enumerate(best)]


def learn_families(
    table: Table, start: Sequence[Scope] = (), fixed: Collection[int] = ()
) -> list[Scope]:
    """A DAG for a table whose rows are in random order."""
    table, count = table.rows(slice(MAX_ROWS)), len(table.columns)
    associations = Associations(table)
    numeric = any(isinstance(column, Numeric) for column in table.columns)
    score = associations.score() if numeric else table_score(*table.binned(1, _MOST_CATEGORIES))
    # Only each column's strongest partners are tried, which keeps the search about linear.
    candidates = np.argsort(-associations.strengths(), axis=1, kind="stable")[:, : _CANDIDATES + 1]
    return climb(
        score, start or [(v,) for v in range(count)], candidates.tolist(), fixed, _SIDESTEPS
    )
