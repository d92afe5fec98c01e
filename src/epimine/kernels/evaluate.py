"""The occurrence lists and supports of any episodes, given as nodes."""

from typing import NamedTuple

from epimine.kernels.arrays import Flags, Ints, Longs, Positions, signed
from epimine.kernels.directories import Directories, directory_of, join_by_directory
from epimine.kernels.measures import head_support, support_of, total_delay
from epimine.kernels.nodes import EVENT, LEFT, OP, RIGHT, SERIAL, SIMULTANEOUS
from epimine.kernels.occurrences import join_serial, join_unordered, pack
from epimine.kernels.timeline import HEAD, Timeline
from epimine.kernels.zones import Zone, fill_zone, is_worth_a_zone
from epimine.runtime.jit import helper, inline, lean_kernel, slicer

DELAY = 4  # in place of an op: asks for `total_delay` of the right operand within the left
TOP, KEPT, WANTED = range(3)
_WORK_PER_CALL = 10_000_000
_LOOK_UPS_PER_STEP = 6  # in a directory, for a step of a join without one
_SPARE = 2**21  # room for lists that may be wanted again


class Memo(NamedTuple):
    """One thread's lists. When the arena fills, all but those in use are forgotten."""

    singles: Longs  # the types' lists, laid out as `Timeline.by_type`; shared
    earliest: Positions  # as `head_support` needs it, and empty under other measures; shared
    arena: Longs
    spans: Longs  # for each node, where its list begins and ends in the arena; 0, 0 if it is not there
    kept: Ints  # the nodes in the arena, in order
    pending: Ints  # nodes that wait for their operands
    pinned: Flags
    directories: Directories
    state: Longs  # TOP of the arena, how many are KEPT, and the arena length WANTED if this one is too short


@lean_kernel
def list_singles(line: Timeline, singles: Longs) -> None:
    for index in range(len(singles)):
        end = line.after[line.by_type[index]]
        singles[index] = pack(end - 1, end)


@slicer
def _list_of(line: Timeline, nodes: Ints, memo: Memo, node: int) -> Longs:
    if nodes[node, OP] == EVENT:
        code = min(node, len(line.type_starts) - 2)
        return memo.singles[line.type_starts[code] : line.type_starts[code + 1]]
    return memo.arena[memo.spans[node, 0] : memo.spans[node, 1]]


@inline
def _is_listed(nodes: Ints, memo: Memo, node: int) -> bool:
    return nodes[node, OP] == EVENT or memo.spans[node, 0] > 0


@inline
def _suits_directory(line: Timeline, op: int, lefts: Longs, rights: Longs) -> bool:
    return op == SERIAL and len(line.closes) == 0 and len(lefts) <= _LOOK_UPS_PER_STEP * len(rights)


@helper
def _join(line: Timeline, memo: Memo, op: int, lefts: Longs, right: int, rights: Longs, joined: Longs) -> int:
    """`rights` is the list of the node `right`, or of none if that is negative."""
    if op != SERIAL:
        return join_unordered(line, lefts, rights, op == SIMULTANEOUS, joined)
    if right >= 0 and _suits_directory(line, op, lefts, rights):
        directory = directory_of(memo.directories, right, rights, len(lefts))
        if len(directory):
            return join_by_directory(line, lefts, rights, directory, joined)
    return join_serial(line, lefts, rights, joined)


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
def _room_for(line: Timeline, nodes: Ints, memo: Memo, op: int, left: int, right: int) -> int:
    lefts, rights = len(_list_of(line, nodes, memo, left)), len(_list_of(line, nodes, memo, right))
    return 1 + (rights if op == SERIAL else min(lefts + rights, len(line.times)))


@helper
def _make_room(nodes: Ints, memo: Memo, waiting: int, room: int) -> bool:
    if memo.state[TOP] + room >= len(memo.arena):
        _forget(nodes, memo, waiting)
        needed = memo.state[TOP] + room
        if needed + needed // 8 >= len(memo.arena):
            memo.state[WANTED] = needed + needed // 4 + min(2 * needed, _SPARE)
            return False
    return True


@helper
def _list_pending(line: Timeline, nodes: Ints, memo: Memo, op: int, work: int) -> int:
    """List the first three pending nodes, with room to join two. Returns the `work` left; none if unfinished."""
    asked = signed(3)
    for place in range(asked):
        waiting = asked
        if not _is_listed(nodes, memo, memo.pending[place]):
            memo.pending[waiting] = memo.pending[place]
            waiting += 1
        while waiting > asked:
            node = memo.pending[waiting - 1]
            left, right = nodes[node, LEFT], nodes[node, RIGHT]
            if not (_is_listed(nodes, memo, left) and _is_listed(nodes, memo, right)):
                memo.pending[waiting] = right if _is_listed(nodes, memo, left) else left
                waiting += 1
                continue
            room = _room_for(line, nodes, memo, signed(nodes[node, OP]), left, right)
            if work <= 0 or not _make_room(nodes, memo, waiting, room):
                return 0
            top = memo.state[TOP]
            lefts, rights = _list_of(line, nodes, memo, left), _list_of(line, nodes, memo, right)
            memo.state[TOP] += _join(
                line, memo, signed(nodes[node, OP]), lefts, signed(right), rights, memo.arena[top : top + room]
            )
            memo.spans[node, 0], memo.spans[node, 1] = top, memo.state[TOP]
            memo.kept[memo.state[KEPT]] = node
            memo.state[KEPT] += 1
            waiting -= 1
            work -= room + len(lefts)
    room = _room_for(line, nodes, memo, op, memo.pending[0], memo.pending[1])
    return max(work, 1) if _make_room(nodes, memo, asked, room) else 0


@inline
def _hub_of(nodes: Ints, asks: Ints, row: int) -> int:
    """The operand that a row composes with a single type, or -1."""
    if asks[row, OP] == EVENT or asks[row, OP] == DELAY:
        return -1
    if nodes[asks[row, RIGHT], OP] == EVENT:
        return asks[row, LEFT]
    return asks[row, RIGHT] if nodes[asks[row, LEFT], OP] == EVENT else -1


@helper
def _zone_pays(line: Timeline, nodes: Ints, memo: Memo, asks: Ints, row: int, hub: int) -> bool:
    hubs = _list_of(line, nodes, memo, hub)
    steps = 0
    while row < len(asks) and _hub_of(nodes, asks, row) == hub:
        lefts, rights = _list_of(line, nodes, memo, asks[row, LEFT]), _list_of(line, nodes, memo, asks[row, RIGHT])
        is_quick = _suits_directory(line, asks[row, OP], lefts, rights)
        steps += len(lefts) // _LOOK_UPS_PER_STEP if is_quick else min(len(lefts), len(rights))
        row += 1
    return is_worth_a_zone(line, hubs, steps)


@lean_kernel
def measure_all(line: Timeline, nodes: Ints, memo: Memo, zone: Zone, asks: Ints, totals: Longs, done: int) -> int:
    """Write (high, low, free_from), as `support_of` does, for each row (op, left, right) from `done` on.

    Returns how far it got. The row (EVENT, node, node) measures a type, or any other node. Rows that compose one
    episode with many types should be adjacent: they share one sweep.
    """
    work, zoned, considered = signed(_WORK_PER_CALL), -1, -1
    while done < len(asks):
        op, left, right = asks[done, OP], asks[done, LEFT], asks[done, RIGHT]
        first_step = left
        while line.measure == HEAD and nodes[first_step, OP] == SERIAL:
            first_step = nodes[first_step, LEFT]
        memo.pending[0], memo.pending[1], memo.pending[2] = left, right, first_step
        work = _list_pending(line, nodes, memo, signed(op), work)
        if work == 0:
            break
        lefts, rights = _list_of(line, nodes, memo, left), _list_of(line, nodes, memo, right)
        hub = _hub_of(nodes, asks, done)
        if hub >= 0 and hub != considered:
            considered = hub
            if _zone_pays(line, nodes, memo, asks, done, hub):
                zoned = hub
                work -= fill_zone(line, _list_of(line, nodes, memo, hub), zone)
        whole_right = signed(right)
        if hub >= 0 and hub == zoned:
            code = min(left + right - hub, len(zone.spans) - 1)
            near = zone.occurrences[zone.spans[code, 0] : zone.spans[code, 1]]
            lefts, rights, whole_right = (lefts, near, -1) if hub == left else (near, rights, whole_right)
        work -= min(len(lefts), len(rights)) + 8

        joined = lefts
        if op != EVENT and op != DELAY:
            joined = memo.arena[
                memo.state[TOP] : memo.state[TOP] + _room_for(line, nodes, memo, signed(op), left, right)
            ]
            joined = joined[: _join(line, memo, signed(op), lefts, whole_right, rights, joined)]
        if op == DELAY:
            high, low = total_delay(line, lefts, rights)
        elif line.measure != HEAD:
            high, low, totals[done, 2] = support_of(line, joined, totals[done, 2])
        elif op == SIMULTANEOUS:
            high, low = 0, len(joined)
        else:
            heads = _list_of(line, nodes, memo, first_step)
            directory = directory_of(memo.directories, first_step, heads, 2 * len(joined))
            high, low = 0, head_support(joined, memo.earliest, heads, directory)
        totals[done, 0], totals[done, 1] = high, low
        done += 1
        if work <= 0:
            break
    return done
