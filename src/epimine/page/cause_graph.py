"""The layout of the cause graph: causes stand to the left of their effects, in columns."""

from collections.abc import Hashable
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from epimine.episodes.diagram import Block, Naming, box, curve

_MOST_ARROWS = 24
_COLUMN_GAP, _ROW_GAP, _ARROW_HEAD, _SWEEPS = 54, 12, 7, 4
_PASSAGE = Block("", 0, 2, [], [])  # where an arrow crosses a column

Link = dict[str, Any]  # a row of `causes`


class Arrow(NamedTuple):
    link: Link
    line: str  # SVG paths
    head: str


class Drawing(NamedTuple):
    """One connected part of the graph."""

    width: int
    height: int
    boxes: dict[str, str]  # the SVG of each type
    neighbours: dict[str, list[str]]  # of each type, with itself
    arrows: list[Arrow]


def drawings_of(links: list[Link], naming: Naming) -> list[Drawing]:
    """The strongest links, which come first and form no cycle. The largest part is first."""
    parts: list[list[Link]] = []
    for link in links[:_MOST_ARROWS]:
        touched = [part for part in parts if any(set(_ends(link)) & set(_ends(other)) for other in part)]
        parts = [part for part in parts if part not in touched]
        parts.append([*(other for part in touched for other in part), link])
    return [_drawing_of(part, naming) for part in sorted(parts, key=len, reverse=True)]


def _ends(link: Link) -> tuple[str, str]:
    return link["cause"], link["effect"]


def _drawing_of(links: list[Link], naming: Naming) -> Drawing:
    pairs = [_ends(link) for link in links]
    depths = _depths(pairs)
    blocks: dict[Hashable, Block] = {name: box(name, naming) for name in depths}
    columns: list[list[Hashable]] = [[] for _ in range(max(depths.values()) + 1)]
    for name, depth in depths.items():
        columns[depth].append(name)
    routes: list[list[Hashable]] = []
    for cause, effect in pairs:
        routes.append([cause])
        for depth in range(depths[cause] + 1, depths[effect]):
            passage = cause, effect, depth
            blocks[passage] = _PASSAGE
            columns[depth].append(passage)
            routes[-1].append(passage)
        routes[-1].append(effect)
    _untangle(columns, [step for route in routes for step in pairwise(route)])

    heights = [sum(blocks[node].height + _ROW_GAP for node in column) - _ROW_GAP for column in columns]
    lefts, rights, middles, left = {}, {}, {}, 0
    for column, height in zip(columns, heights, strict=True):
        right, top = left + max(blocks[node].width for node in column), (max(heights) - height) // 2
        for node in column:
            lefts[node], rights[node], middles[node] = left, right, top + blocks[node].height // 2
            top += blocks[node].height + _ROW_GAP
        left = right + _COLUMN_GAP

    arrows = []
    for link, route in zip(links, routes, strict=True):
        line = ""
        for one, other in pairwise(route):
            end = lefts[other] - _ARROW_HEAD if other == route[-1] else lefts[other]
            line += f"M{lefts[one] + blocks[one].width} {middles[one]}H{rights[one]}"
            line += curve(rights[one], middles[one], end, middles[other])
        arrows.append(Arrow(link, line, f"M{lefts[route[-1]]} {middles[route[-1]]}l-9 -5v10z"))
    return Drawing(
        left - _COLUMN_GAP,
        max(heights),
        {name: blocks[name].at(lefts[name], middles[name] - blocks[name].height // 2).svg for name in depths},
        {name: [end for pair in pairs if name in pair for end in pair] for name in depths},
        arrows,
    )


def _depths(pairs: list[tuple[str, str]]) -> dict[str, int]:
    """Each type's column: after all its causes, or if it has none, just before its first effect."""
    causes = {name: [cause for cause, effect in pairs if effect == name] for pair in pairs for name in pair}
    depths: dict[str, int] = {}
    for name in TopologicalSorter(causes).static_order():
        depths[name] = max((depths[cause] + 1 for cause in causes[name]), default=0)
    for name in depths:
        if not causes[name]:
            depths[name] = min(depths[effect] for cause, effect in pairs if cause == name) - 1
    return depths


def _untangle(columns: list[list[Hashable]], steps: list[tuple[Hashable, Hashable]]) -> None:
    """Sort each column by the mean place of its nodes' neighbours, to and fro, so that few arrows cross."""
    backward = [(other, one) for one, other in steps]
    for ordered, leading in [(columns[::-1], backward), (columns, steps)] * _SWEEPS:
        for fixed, free in pairwise(ordered):
            pulls = {}
            for place, node in enumerate(free):
                neighbours = [fixed.index(one) / len(fixed) for one, other in leading if other == node]
                pulls[node] = fmean(neighbours) if neighbours else place / len(free)
            free.sort(key=pulls.__getitem__)
