"""GraphML, as networkx, igraph, Gephi and yEd write it."""

from divergences.formats.markup import Element, parse_xml
from divergences.formats.sketches import Sketch


def _label(node: Element, keys: set[str]) -> str:
    for data in node.all("data"):
        if data.attributes.get("key") in keys:
            return data.text
        for caption in (label for shape in data.children for label in shape.all("nodelabel")):
            return caption.text  # yEd's
    return ""


def parse(data: bytes) -> Sketch:
    root, sketch = parse_xml(data, "graphml"), Sketch()
    graph = root.one("graph")
    keys = {
        key.attribute("id")
        for key in root.all("key")
        if key.attributes.get("attr.name", "").lower() in ("name", "label")
    }
    for hyperedge in graph.all("hyperedge"):
        hyperedge.fail("hyperedges are not supported")
    for node in graph.all("node"):
        if node.all("graph"):
            node.fail("nested graphs are not supported")
        sketch.add_node(node.attribute("id"), node.line)
        if label := _label(node, keys).strip():
            sketch.labels[node.attribute("id")] = label
    by_default = graph.attributes.get("edgedefault") != "undirected"
    for edge in graph.all("edge"):
        source, target = ends = edge.attribute("source"), edge.attribute("target")
        if unknown := [end for end in ends if end not in sketch.nodes]:
            edge.fail(f"no node is declared as {unknown[0]!r}")
        directed = edge.attributes.get("directed", str(by_default)).lower() in ("true", "1")
        sketch.add_edge(source, "->" if directed else "--", target, edge.line)
    return sketch
