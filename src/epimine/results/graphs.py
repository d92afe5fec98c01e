"""The table of causes as a graph file, for Graphviz (DOT) or for Gephi, yEd and NetworkX (GraphML)."""

import re
from xml.etree import ElementTree

import polars as pl

from epimine.runtime.messages import printable, whole_percent

_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_NOT_IN_XML = re.compile("[\ufffe\uffff]")  # besides control codes
_THICKEST = 4.0


def as_dot(links: pl.DataFrame) -> str:
    """Each arrow is labelled with its share and delay, and is the thicker the greater its share."""
    unit = "s" if links["delay"].dtype == pl.Duration else ""
    lines = ["digraph causes {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    nodes = _nodes(links)
    lines += [f'  {node} [label="{_dot_text(name)}"];' for name, node in nodes.items()]
    for link in _in_numbers(links).iter_rows(named=True):
        label, width = f"{whole_percent(link['share'])}, {link['delay']:g}{unit}", 1 + (_THICKEST - 1) * link["share"]
        lines.append(f'  {nodes[link["cause"]]} -> {nodes[link["effect"]]} [label="{label}", penwidth={width:.1f}];')
    return "\n".join([*lines, "}", ""])


def as_graphml(links: pl.DataFrame) -> str:
    """Each node has a `label`, and each edge the table's figures. Delays between dates are in seconds."""
    figures = [name for name in ("gain", "share", "delay", "across") if name in links.columns]
    document, nodes = ElementTree.Element("graphml", xmlns=_GRAPHML), _nodes(links)
    for name, owner, kind in [("label", "node", "string"), *((name, "edge", "double") for name in figures)]:
        ElementTree.SubElement(document, "key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind})
    graph = ElementTree.SubElement(document, "graph", id="causes", edgedefault="directed")
    for name, node in nodes.items():
        label = ElementTree.SubElement(ElementTree.SubElement(graph, "node", id=node), "data", key="label")
        label.text = _NOT_IN_XML.sub("\ufffd", printable(name))
    for link in _in_numbers(links).iter_rows(named=True):
        edge = ElementTree.SubElement(graph, "edge", source=nodes[link["cause"]], target=nodes[link["effect"]])
        for name in figures:
            ElementTree.SubElement(edge, "data", key=name).text = repr(link[name])
    ElementTree.indent(document)
    return ElementTree.tostring(document, "utf-8", xml_declaration=True).decode() + "\n"


def _nodes(links: pl.DataFrame) -> dict[str, str]:
    """An id for each type. Names are only ever labels, since neither format takes every text as an id."""
    names = dict.fromkeys(name for pair in links.select("cause", "effect").iter_rows() for name in pair)
    return {name: f"n{number}" for number, name in enumerate(names)}


def _in_numbers(links: pl.DataFrame) -> pl.DataFrame:
    delays = links["delay"]
    return links.with_columns(
        delays.dt.total_seconds(fractional=True) if delays.dtype == pl.Duration else delays.cast(pl.Float64)
    )


def _dot_text(name: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    return printable(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
