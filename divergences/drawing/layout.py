"""Places for the nodes of a graph, so that no two boxes can overlap."""

from __future__ import annotations

import random
from typing import Any

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

Positions = dict[Any, tuple[float, float]]

_WIDEST_ROW, _ATTEMPTS, _SWEEPS = 9, 12, 4
_LARGEST_RING, _RING_STEP = 16, 1.25


def arranged(graph: nx.Graph[Any]) -> Positions:
    """Rows at y = 0, -1, ..., whose nodes are 1 or more apart. The arrows of a DAG point down.

    A small, dense, undirected graph goes on a ring, where no edge passes through a node.

    >>> arranged(nx.DiGraph([("a", "b")]))
    {'a': (0.0, 0.0), 'b': (0.0, -1.0)}
    """
    count = len(graph)
    if not graph.is_directed() and 3 < count <= _LARGEST_RING and graph.size() > 2 * count - 3:
        radius = _RING_STEP / 2 / np.sin(np.pi / count)
        ring = 1j * radius * np.exp(-2j * np.pi * np.arange(count) / count)
        return {node: (z.real, z.imag) for node, z in zip(graph, ring.tolist(), strict=True)}
    rows = [
        layer[start : start + _WIDEST_ROW]
        for layer in _layers(graph)
        for start in range(0, len(layer), _WIDEST_ROW)
    ]
    undirected, shuffler = graph.to_undirected(), random.Random(0)
    attempts = (
        _swept(undirected, [shuffler.sample(row, len(row)) if attempt else row for row in rows])
        for attempt in range(_ATTEMPTS)
    )
    return min(attempts, key=lambda positions: _tangle(undirected, positions))


def _layers(graph: nx.Graph[Any]) -> list[list[Any]]:
    depths: dict[Any, int] = {}
    if isinstance(graph, nx.DiGraph) and nx.is_directed_acyclic_graph(graph):
        depths = {v: d for d, layer in enumerate(nx.topological_generations(graph)) for v in layer}
        # A node sinks towards its children wherever that makes the arrows no longer in all.
        for node in reversed(depths):
            if graph.succ[node] and len(graph.succ[node]) >= len(graph.pred[node]):
                depths[node] = min(depths[child] for child in graph.succ[node]) - 1
    else:
        undirected = graph.to_undirected()
        for node in graph:
            if node not in depths:
                # Starting at a far end gives narrow layers.
                *_, far = nx.single_source_shortest_path_length(undirected, node)
                distances = nx.single_source_shortest_path_length(undirected, far)
                depths |= {v: max(distances.values()) - d for v, d in distances.items()}
    return [[v for v in graph if depths[v] == depth] for depth in sorted(set(depths.values()))]


def _swept(graph: nx.Graph[Any], rows: list[list[Any]]) -> Positions:
    """Move each row's nodes as near to their neighbors' mean as the spacing allows."""
    x = {node: place - (len(row) - 1) / 2 for row in rows for place, node in enumerate(row)}
    reach = (_WIDEST_ROW - 1) / 2
    for row in (rows + rows[::-1]) * _SWEEPS:
        wanted = {v: sum(x[u] for u in [v, *graph[v]]) / (1 + len(graph[v])) for v in row}
        ordered, steps = sorted(row, key=wanted.__getitem__), np.arange(len(row))
        shifts = isotonic_regression([wanted[v] for v in ordered] - steps).x
        places = shifts.clip(-reach, reach - steps[-1]) + steps
        x.update(zip(ordered, places.tolist(), strict=True))
    # Half steps line the nodes up. Rounding up keeps whole distances, unlike rounding to even.
    return {v: ((2 * x[v] + 0.501) // 1 / 2, float(-d)) for d, row in enumerate(rows) for v in row}


def _tangle(graph: nx.Graph[Any], positions: Positions) -> tuple[int, float]:
    """How many pairs of edges cross, and then how long the edges are."""
    ends = np.array([complex(*positions[v]) for edge in graph.edges for v in edge]).reshape(-1, 2)
    along = ends[:, 1] - ends[:, 0]
    sides = ((ends - ends[:, :1, None]) * along.conj()[:, None, None]).imag
    straddles = sides.prod(axis=2) < 0
    return int((straddles & straddles.T).sum()) // 2, float(np.abs(along).sum())
