"""Graph files: a network, or a list of edges."""

from __future__ import annotations

import csv
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import networkx as nx

import divergences as dv
from divergences import formats
from divergences.errors import InputError, listing
from divergences.files import PathLike, read_text
from divergences.graphs import Structure, structure_of
from gan.data.reading import separator_of

_ARROW = re.compile(r"\s*(->|→|(?<=\s)--(?=\s))\s*")
_HEADERS = (("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"))


def read_graph(source: PathLike) -> Any:
    """A network, by name or file; a CSV of edges; or lines of ``a -> b`` or ``a -- b``.

    A name alone on its line is a variable with no edge.
    """
    path = Path(source)
    if str(source).lower() in formats.BUNDLED or formats.ending(path) in formats.FORMATS:
        return dv.load(source)
    lines = [line for line in read_text(path).splitlines() if line.strip()[:1] not in ("", "#")]
    try:
        graph = _graph(lines)
        structure_of(graph)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return graph


def _graph(lines: list[str]) -> nx.Graph[str]:
    parts = [_ARROW.split(line.strip().rstrip(";")) for line in lines]
    # A table's column may itself be named with an arrow.
    tabular = (
        bool(lines)
        and tuple(re.findall(r"\w+", lines[0].lower())) in _HEADERS
        and len(parts[0]) == 1
    )
    arrows = set() if tabular else {arrow for line in parts for arrow in line[1::2]}
    if "--" in arrows and len(arrows) > 1:
        raise InputError("the edges must be all directed (->) or all undirected (--)")
    graph: nx.Graph[str] = nx.Graph() if "--" in arrows else nx.DiGraph()
    for chain in [line[::2] for line in parts] if arrows else _rows(lines):
        graph.add_nodes_from(chain)
        graph.add_edges_from(pairwise(chain))
    if not graph:
        raise InputError("the file names no variable")
    return graph


def _rows(lines: list[str]) -> list[list[str]]:
    cells = csv.reader(lines, delimiter=separator_of("\n".join(lines)), skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in cells]
    for place, row in enumerate(rows):
        names = [cell.lower() for cell in row]
        if header := next((pair for pair in _HEADERS if set(pair) <= set(names)), None):
            ends = list(map(names.index, header))
            rows = [[edge[end] for end in ends if end < len(edge)] for edge in rows[place + 1 :]]
            break
    rows = [list(filter(None, row)) for row in rows]
    if wide := [row for row in rows if len(row) > 2]:
        raise InputError(
            f"an edge list has the columns from and to, but a row has {listing(wide[0])}"
        )
    return rows


def edge_list(structure: Structure) -> str:
    """A DAG as the CSV text that ``read_graph`` reads."""
    import pandas as pd

    graph = structure.to_networkx()
    rows = [*graph.edges, *((name, None) for name in nx.isolates(graph))]
    return pd.DataFrame(rows, columns=["from", "to"]).to_csv(index=False)
