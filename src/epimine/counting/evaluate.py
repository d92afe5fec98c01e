"""The occurrence lists and supports of any episodes, given as nodes."""

from typing import NamedTuple

from epimine.counting.measures import HEAD_CODE

from epimine.counting.neighbourhoods import Zone, fill_zone, is_worth_a_zone
from epimine.counting.occurrences import join_serial, join_unordered, pack
from epimine.counting.rank_index import Directories, directory_of, join_by_directory
from epimine.counting.supports import head_support, support_of, total_delay
from epimine.counting.timeline import Timeline
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT, SERIAL, SIMULTANEOUS
from epimine.runtime.arrays import Flags, Ints, Longs, Positions
from epimine.runtime.jit import helper, inline, kernel, slicer

DELAY = 4  # in place of an op: asks for `total_delay` of the right operand within the left
TOP, KEPT, WANTED = range(3)
_ASKED = 3  # the first pending nodes: a row's operands, and its first step
_WORK_PER_CALL = 10_000_000
_LOOK_UPS_PER_STEP = 6  # in a directory, for a step of a join without one
_SPARE = 2**21  # room for lists that may be wanted again


class Memo(NamedTuple):
    """One thread's lists. When the arena fills, all but those in use are forgotten."""

    singles: Longs  # the types' lists, laid out as `Timeline.by_type`; shared
    earliest: Positions  # as `head_support` needs it, and empty under other measures; shared
    arena: Longs
    spans: Longs  # for each node, where its list begins and ends: in `singles`, or in the arena, or else 0, 0
    kept: Ints  # the nodes in the arena, in order
    pending: Ints  # nodes that wait for their operands
    pinned: Flags
    directories: Directories
    state: Longs  # TOP of the arena, how many are KEPT, and the arena length WANTED if this one is too short


@kernel
def list_singles(line: Timeline, singles: Longs) -> None:
    for index in range(len(singles)):
        end = line.after[line.by_type[index]]
        singles[index] = pack(end - 1, end)


@slicer
def _list_of(nodes: Ints, memo: Memo, node: int) -> Longs:
    return (memo.singles if nodes[node, OP] == EVENT else memo.arena)[memo.spans[node, 0] : memo.spans[node, 1]]


@inline
def _length_of(spans: Longs, node: int) -> int:
    return spans[node, 1] - spans[node, 0]


@inline
def _is_listed(nodes: Ints, spans: Longs, node: int) -> bool:
    return nodes[node, OP] == EVENT or spans[node, 0] > 0


@inline
def _suits_directory(closes: Positions, op: int, lefts: int, rights: int) -> bool:
    return op == SERIAL and len(closes) == 0 and lefts <= _LOOK_UPS_PER_STEP * rights


@helper
def _forget(nodes: Ints, memo: Memo, waiting: int) -> None:
    """Keep only the lists of pending nodes and their operands, and move them to the front."""
    for place in range(memo.state[KEPT]):
        memo.pinned[memo.kept[place]] = False
    for place in range(waiting):
        node = memo.pending[place]
        memo.pinned[node] = memo.pinned[nodes[node, LEFT]] = memo.pinned[nodes[node, RIGHT]] = True
    top, kept = 1, 0
    for place in range(memo.state[KEPT]):
        node = memo.kept[place]
        begin, end = memo.spans[node, 0], memo.spans[node, 1]
        memo.spans[node, 0] = memo.spans[node, 1] = 0
        if memo.pinned[node]:
            for index in range(end - begin):
                memo.arena[top + index] = memo.arena[begin + index]
            memo.spans[node, 0], memo.spans[node, 1] = top, top + end - begin
            memo.kept[kept] = node
            top += end - begin
            kept += 1
    memo.state[TOP], memo.state[KEPT] = top, kept


@helper
def _make_room(nodes: Ints, memo: Memo, waiting: int, room: int) -> bool:
    if memo.state[TOP] + room >= len(memo.arena):
        _forget(nodes, memo, waiting)
        needed = memo.state[TOP] + room
        if needed + needed // 8 >= len(memo.arena):
            memo.state[WANTED] = needed + needed // 4 + min(2 * needed, _SPARE)
            return False
    return True


@inline
def _dig(nodes: Ints, spans: Longs, pending: Ints, waiting: int) -> int:
    """Add pending nodes until the last can be listed, and return their number: _ASKED if the row needs no more."""
    for place in range(_ASKED):
        if waiting == _ASKED and not _is_listed(nodes, spans, pending[place]):
            pending[waiting] = pending[place]
            waiting += 1
    while waiting > _ASKED:
        left, right = nodes[pending[waiting - 1], LEFT], nodes[pending[waiting - 1], RIGHT]
        operand = right if _is_listed(nodes, spans, left) else left
        if _is_listed(nodes, spans, operand):
            break
        pending[waiting] = operand
        waiting += 1
    return waiting


@inline
def _hub_of(nodes: Ints, asks: Ints, row: int) -> int:
    """The operand that a row composes with a single type, or -1."""
    if asks[row, OP] == EVENT or asks[row, OP] == DELAY:
        return -1
    if nodes[asks[row, RIGHT], OP] == EVENT:
        return asks[row, LEFT]
    return asks[row, RIGHT] if nodes[asks[row, LEFT], OP] == EVENT else -1


@inline
def _steps_with(closes: Positions, nodes: Ints, spans: Longs, asks: Ints, row: int, hub: int) -> int:
    """The work of the rows from `row` on that share a hub, if they are joined without its zone."""
    steps = 0
    while row < len(asks) and _hub_of(nodes, asks, row) == hub:
        lefts, rights = _length_of(spans, asks[row, LEFT]), _length_of(spans, asks[row, RIGHT])
        is_quick = _suits_directory(closes, asks[row, OP], lefts, rights)
        steps += lefts // _LOOK_UPS_PER_STEP if is_quick else min(lefts, rights)
        row += 1
    return steps


@inline
def _join(line: Timeline, op: int, lefts: Longs, rights: Longs, directory: Longs, joined: Longs) -> int:
    if op != SERIAL:
        return join_unordered(line, lefts, rights, op == SIMULTANEOUS, joined)
    if len(directory):
        return join_by_directory(line, lefts, rights, directory, joined)
    return join_serial(line, lefts, rights, joined)


@kernel
def measure_all(line: Timeline, nodes: Ints, memo: Memo, zone: Zone, asks: Ints, totals: Longs, done: int) -> int:
    """Write (high, low, free_from), as `support_of` does, for each row (op, left, right) from `done` on.

    Returns how far it got. The row (EVENT, node, node) measures a type, or any other node. Rows that compose one
    episode with many types should be adjacent: they share one sweep.
    """
    spans, pending, state = memo.spans, memo.pending, memo.state
    work, waiting, zoned, considered = _WORK_PER_CALL, _ASKED, -1, -1
    # Each turn makes one join: of a node that the row needs, or else of the row.
    while done < len(asks) and work > 0:
        first_step = asks[done, LEFT]
        while line.measure == HEAD_CODE and nodes[first_step, OP] == SERIAL:
            first_step = nodes[first_step, LEFT]
        pending[0], pending[1], pending[2] = asks[done, LEFT], asks[done, RIGHT], first_step
        waiting = _dig(nodes, spans, pending, waiting)
        node = pending[waiting - 1] if waiting > _ASKED else -1
        row = asks[done] if node < 0 else nodes[node]
        op, left, right = row[OP], row[LEFT], row[RIGHT]
        room = 1 + min(_length_of(spans, right) + _length_of(spans, left) * (op != SERIAL), len(line.times))
        if not _make_room(nodes, memo, waiting, room):
            break
        lefts, rights = _list_of(nodes, memo, left), _list_of(nodes, memo, right)

        hub = _hub_of(nodes, asks, done) if node < 0 else -1
        if hub >= 0 and hub != considered:
            considered, hubs = hub, lefts if hub == left else rights
            if is_worth_a_zone(line, hubs, _steps_with(line.closes, nodes, spans, asks, done, hub)):
                zoned = hub
                work -= fill_zone(line, hubs, zone)
        look_ups = len(lefts) * _suits_directory(line.closes, op, len(lefts), len(rights))
        if hub >= 0 and hub == zoned:
            code = min(left + right - hub, len(zone.spans) - 1)
            near = zone.occurrences[zone.spans[code, 0] : zone.spans[code, 1]]
            lefts, rights, look_ups = (lefts, near, 0) if hub == left else (near, rights, min(look_ups, len(near)))
        work -= min(len(lefts), len(rights)) + 8

        joined = lefts
        if op != EVENT and op != DELAY:
            joined = memo.arena[state[TOP] : state[TOP] + room]
            directory = directory_of(memo.directories, right, rights, look_ups)
            joined = joined[: _join(line, op, lefts, rights, directory, joined)]
        if node >= 0:
            spans[node, 0], spans[node, 1] = state[TOP], state[TOP] + len(joined)
            memo.kept[state[KEPT]] = node
            state[TOP] += len(joined)
            state[KEPT] += 1
            waiting -= 1
            continue

        if op == DELAY:
            high, low = total_delay(line, lefts, rights)
        elif line.measure != HEAD_CODE:
            high, low, totals[done, 2] = support_of(line, joined, totals[done, 2])
        elif op == SIMULTANEOUS:
            high, low = 0, len(joined)
        else:
            heads = _list_of(nodes, memo, first_step)
            directory = directory_of(memo.directories, first_step, heads, 2 * len(joined))
            high, low = 0, head_support(joined, memo.earliest, heads, directory)
        totals[done, 0], totals[done, 1] = high, low
        done += 1
    return done
