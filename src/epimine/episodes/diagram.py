"""An episode as an SVG diagram: serial parts left to right, parallel parts stacked."""

import textwrap
from collections.abc import Callable
from html import escape
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from epimine.episodes.tree import Episode, Link, Shape
from epimine.runtime.messages import printable

_FONT, _LINE, _PAD = 13, 16, 9
_STEP_GAP, _FAN_GAP, _STACK_GAP = 26, 40, 9
_MOST_LINES, _LONGEST_TITLE = 4, 500
_TALLEST_STACK = 6
# Boxes carry their own background and lines are mid-grey, so that a bare diagram shows on light and dark pages.
_PAPER, _RIM, _INK, _WIRE = "#e9f1fb", "#4a80bd", "#14202e", "#7d8794"
_DASHES = ' stroke-dasharray="4 4"'


class Block(NamedTuple):
    """A drawing whose wires come in at the heights `entries` on its left and leave at `exits` on its right."""

    svg: str
    width: int
    height: int
    entries: list[int]
    exits: list[int]

    def at(self, x: int, y: int) -> "Block":
        svg = f'<g transform="translate({x} {y})">{self.svg}</g>' if x or y else self.svg
        return self._replace(svg=svg, entries=[y + e for e in self.entries], exits=[y + e for e in self.exits])


class Naming(NamedTuple):
    """How a box shows a name: as its label, wrapped at so many columns."""

    columns: int
    label: Callable[[str], str]


def diagram(episode: Episode, columns: int = 24, label: Callable[[str], str] = str) -> str:
    """A standalone SVG image. Names are escaped, wrapped at `columns` and, if very long, cut and given as tooltips."""
    block = _draw(episode, Naming(columns, label), wired_in=False, wired_out=False)
    width, height = block.width + 2, block.height + 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="diagram" role="img" aria-label="{_text(episode.text)}" '
        f'width="{width}" height="{height}" viewBox="-1 -1 {width} {height}" font-size="{_FONT}" '
        f'font-family="Helvetica, Arial, sans-serif" text-anchor="middle" style="--width:{width}px">{block.svg}</svg>'
    )


def _text(name: str) -> str:
    name = name if len(name) <= _LONGEST_TITLE else name[:_LONGEST_TITLE] + "…"
    return escape(printable(name)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")  # XML forbids these two


def _draw(episode: Episode, naming: Naming, wired_in: bool, wired_out: bool) -> Block:
    if episode.shape is Shape.EVENT:
        return box(episode.name, naming)
    if episode.shape is Shape.ALTERNATIVES:
        return _alternatives(episode, naming)
    if episode.links:
        return _pattern(episode, naming)
    if episode.shape is Shape.SERIAL:
        last = len(episode.parts) - 1
        steps = [
            _draw(part, naming, wired_in or at > 0, wired_out or at < last) for at, part in enumerate(episode.parts)
        ]
        return _chain(steps, {})
    parts = [_draw(part, naming, wired_in, wired_out) for part in episode.parts]
    if episode.shape is Shape.SIMULTANEOUS:
        return _framed(_grid(parts), dashed=False)
    if len(parts) > _TALLEST_STACK and len(parts) == episode.size:
        return _framed(_grid(parts), dashed=True)
    stack = _stack(parts, wired_in, wired_out)
    return stack if wired_in or wired_out else _framed(stack, dashed=True)


def _alternatives(step: Episode, naming: Naming) -> Block:
    boxes = [box(part.name, naming) for part in step.parts]
    parts = [block for each in boxes for block in (_caption("or"), each)][1:]
    return _framed(_stack(parts, wired_in=False, wired_out=False), dashed=False)


def _pattern(episode: Episode, naming: Naming) -> Block:
    """Absences are dashed boxes in the chain, and bounds are written on their arrow."""

    def absences(link: Link) -> list[Block]:
        names = [f"no {name}" for name in sorted(link.absent)]
        if link.all_absent:
            names.insert(0, "no event")
        return [box(name, naming, dashed=True) for name in names]

    blocks: list[Block] = []
    labels: dict[int, str] = {}
    for link, step in zip(episode.links, [*episode.steps, None], strict=True):
        if step is not None:
            blocks += absences(link)
        if link.bounds is not None:
            labels[len(blocks)] = link.bounds.text
        blocks += absences(link) if step is None else [_draw(step, naming, wired_in=True, wired_out=True)]
    return _chain(blocks, labels)


def _caption(text: str) -> Block:
    width = _width_of(text)
    return Block(f'<text x="{width / 2:g}" y="8" fill="{_WIRE}">{_text(text)}</text>', width, 8, [], [])


def box(name: str, naming: Naming, dashed: bool = False) -> Block:
    columns, label = naming.columns, naming.label(name)
    shown = printable(label[: columns * (_MOST_LINES + 1)])
    wrapped = textwrap.wrap(shown, columns, break_long_words=False) or [""]
    lines = [piece for line in wrapped for piece in chop_cells(line, max(columns, 16)) or [""]]
    if is_cut := len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [lines[_MOST_LINES - 1] + "…"]
    width = max(2 * _LINE, 2 * _PAD + max(map(_width_of, lines)))
    height = _LINE * (len(lines) + 1)
    texts = "".join(
        f'<text x="{width / 2:g}" y="{_LINE * (row + 1) + 4.5}" fill="{_INK}">{_text(line)}</text>'
        for row, line in enumerate(lines)
    )
    dashes = _DASHES if dashed else ""
    rect = f'<rect class="box" width="{width}" height="{height}" rx="7" fill="{_PAPER}" stroke="{_RIM}"{dashes}/>'
    svg = f"<g><title>{_text(name)}</title>{rect}{texts}</g>" if is_cut or label != name else rect + texts
    return Block(svg, width, height, [height // 2], [height // 2])


def _width_of(line: str) -> int:
    """A generous guess, since the reader's font is not known."""

    def ems(character: str) -> float:
        if not character.isascii():
            return (0, 0.72, 1.15)[cell_len(character)]
        if character in "mwMW@%":
            return 0.95
        return 0.32 if character in " fijlrtI.,:;!'|()[]/" else 0.73 if character.isupper() else 0.58

    return round(_FONT * sum(map(ems, line)))


def _wire(path: str) -> str:
    return f'<path d="{path}" fill="none" stroke="{_WIRE}" stroke-width="1.4"/>'


def _chain(steps: list[Block], labels: dict[int, str]) -> Block:
    """`labels` has the text, if any, for the arrow into each step."""
    height = max(step.height for step in steps)
    middle = height // 2
    placed, wires = [steps[0].at(0, middle - steps[0].height // 2)], []
    x = steps[0].width
    for place, (before, step) in enumerate(pairwise(steps), 1):
        # Several wires into several meet at a point, so that their number does not multiply.
        meet = len(before.exits) > 1 and len(step.entries) > 1
        gap = _STEP_GAP if len(before.exits) == len(step.entries) == 1 else _FAN_GAP + meet * _STEP_GAP
        if place in labels:
            label = _caption(labels[place])
            gap += label.width
            wires.append(label.at(x + _PAD, middle - 14).svg)
        placed.append(step.at(x + gap, middle - step.height // 2))
        exits, entries, tip = placed[-2].exits, placed[-1].entries, x + gap
        if meet:
            point = x + gap // 2 - 3
            curves = [curve(x, y, point, middle) for y in exits] + [curve(point, middle, tip - 7, y) for y in entries]
            wires.append(f'<circle cx="{point}" cy="{middle}" r="3" fill="{_WIRE}"/>')
        else:
            curves = [curve(x, one, tip - 7, other) for one in exits for other in entries]
        heads = "".join(f"M{tip} {y}l-8 -4v8z" for y in entries)
        wires.append(f'{_wire("".join(curves))}<path d="{heads}" fill="{_WIRE}"/>')
        x = tip + step.width
    return Block("".join([*wires, *(step.svg for step in placed)]), x, height, placed[0].entries, placed[-1].exits)


def curve(x0: int, y0: int, x1: int, y1: int) -> str:
    bend = (x0 + x1) // 2
    return f"M{x0} {y0}C{bend} {y0} {bend} {y1} {x1} {y1}"


def _stack(parts: list[Block], wired_in: bool, wired_out: bool) -> Block:
    """Parts line up on the side where arrows end, and wires lead from the narrower ones to the other side."""
    width, y = max(part.width for part in parts), 0
    placed, leads = [], []
    for part in parts:
        spare = width - part.width
        placed.append(part.at(0 if wired_in else spare if wired_out else spare // 2, y))
        if wired_in and wired_out and spare:
            leads += [f"M{part.width} {height}H{width}" for height in placed[-1].exits]
        y += part.height + _STACK_GAP
    svg = "".join(part.svg for part in placed) + (_wire("".join(leads)) if leads else "")
    entries, exits = [y for part in placed for y in part.entries], [y for part in placed for y in part.exits]
    return Block(svg, width, y - _STACK_GAP, entries, exits)


def _grid(parts: list[Block]) -> Block:
    count = -(-len(parts) // _TALLEST_STACK)
    rows = -(-len(parts) // count)
    stacks = [_stack(parts[first : first + rows], False, False) for first in range(0, len(parts), rows)]
    svg, x = "", 0
    for stack in stacks:
        svg += stack.at(x, 0).svg
        x += stack.width + _STACK_GAP
    return Block(svg, x - _STACK_GAP, max(stack.height for stack in stacks), [], [])


def _framed(block: Block, dashed: bool) -> Block:
    """A dashed frame holds parts in any order, and a solid one the parts of one step. Wires end at the frame."""
    width, height = block.width + 2 * _PAD, block.height + 2 * _PAD
    dashes = _DASHES if dashed else ""
    frame = f'<rect width="{width}" height="{height}" rx="12" fill="none" stroke="{_WIRE}" stroke-width="1.4"{dashes}/>'
    return Block(frame + block.at(_PAD, _PAD).svg, width, height, [height // 2], [height // 2])
