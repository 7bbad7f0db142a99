"""A graph as boxes of text, joined by edges that bend around the boxes in their way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text

from divergences.drawing.layout import arranged
from divergences.errors import InputError, listing

Style = Mapping[str, Any]

# Names are text, not TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_BOX = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "#444", "linewidth": 0.8}
_EDGE = {"color": "#666", "linewidth": 0.9, "shrinkA": 0, "shrinkB": 1, "clip_on": False}
_BENDS = np.array([0, *(side * size / 25 for size in range(1, 23) for side in (1, -1))])
_ALONG = np.linspace(0, 1, 60)[:, None, None]


class _Router(Artist):
    """Bends the edges just before they are rendered: only then is it known what the boxes cover."""

    zorder = 0

    def __init__(self, texts: dict[Any, Text], arrows: dict[Any, FancyArrowPatch]) -> None:
        super().__init__()
        self.texts, self.arrows = texts, arrows
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        margin = renderer.points_to_pixels(2)
        boxes: dict[Any, Any] = {}
        for node, text in self.texts.items():
            text.update_bbox_position_size(renderer)
            boxes[node] = (text.get_bbox_patch() or text).get_window_extent(renderer).extents
        for (tail, head), arrow in self.arrows.items():
            start, stop = ((boxes[end][:2] + boxes[end][2:]) / 2 for end in (tail, head))
            others = np.reshape([box for v, box in boxes.items() if v not in (tail, head)], (-1, 4))
            # Two opposite arrows each keep to their own side.
            bends = _BENDS[_BENDS > 0.15] if (head, tail) in self.arrows else _BENDS
            bulges = bends[:, None] * (stop - start)[::-1] * (1, -1)
            curves = (start + _ALONG * (stop - start + 2 * (1 - _ALONG) * bulges))[:, :, None]
            covered = (others[:, :2] - margin < curves) & (curves < others[:, 2:] + margin)
            frame = self.texts[tail].axes.bbox  # type: ignore[union-attr]
            outside = (curves < frame.min) | (curves > frame.max)
            faults = covered.all(axis=3).sum(axis=(0, 2)) + outside.sum(axis=(0, 2, 3))
            arrow.set_connectionstyle("arc3", rad=bends[faults.argmin()])


def draw_graph(
    axes: Axes,
    graph: nx.Graph[Any],
    positions: Mapping[Any, Any] | None = None,
    *,
    labels: Mapping[Any, str] | None = None,
    node_styles: Mapping[Any, Style] | None = None,
    edge_styles: Mapping[tuple[Any, Any], Style] | None = None,
    font_size: float = 8,
) -> None:
    """Draw a networkx graph so that it fills ``axes``, with arrowheads if it is directed.

    ``positions`` gives each node's (x, y), on a scale where nodes are about 1 apart; the default
    is :func:`arranged`. A style holds matplotlib's patch properties, such as ``facecolor`` for a
    node, or ``color`` and ``linestyle`` for an edge. Text turns white on a dark node.
    """
    labels, node_styles, edge_styles = labels or {}, node_styles or {}, edge_styles or {}
    if not graph or nx.number_of_selfloops(graph):
        raise InputError("a graph to draw needs a node, and no edge from a node to itself")
    positions = arranged(graph) if positions is None else positions
    if missing := [node for node in graph if node not in positions]:
        raise InputError(f"the positions omit {listing(missing)}")
    if unknown := [edge for edge in edge_styles if not graph.has_edge(*edge)]:
        raise InputError(f"the graph lacks the styled edges {listing(unknown)}")
    if not graph.is_directed():
        edge_styles = {(v, u): style for (u, v), style in edge_styles.items()} | dict(edge_styles)

    texts, arrows = {}, {}
    for node in graph:
        box: dict[str, Any] = {**_BOX, **node_styles.get(node, {})}
        dark = np.dot(to_rgb(box["facecolor"]), (0.3, 0.59, 0.11)) < 0.5
        x, y = positions[node]
        texts[node] = axes.text(x, y, labels.get(node, str(node)), bbox=box, **PLAIN)
        texts[node].set(ha="center", va="center", size=font_size, color="w" if dark else "k")
    for tail, head in graph.edges():
        style: dict[str, Any] = {
            "arrowstyle": "-|>" if graph.is_directed() else "-",
            "mutation_scale": 1.2 * font_size,
            "patchA": texts[tail].get_bbox_patch(),
            "patchB": texts[head].get_bbox_patch(),
            **_EDGE,
            **edge_styles.get((tail, head), {}),
        }
        arrows[tail, head] = arrow = FancyArrowPatch(positions[tail], positions[head], **style)
        axes.add_artist(arrow).set_in_layout(False)
    axes.add_artist(_Router(texts, arrows))
    xs, ys = zip(*positions.values(), strict=True)
    axes.set(xlim=(min(xs) - 0.5, max(xs) + 0.5), ylim=(min(ys) - 0.5, max(ys) + 0.5))
    axes.set_axis_off()
