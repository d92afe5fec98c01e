"""The kernel that gives the supports or the occurrence lists of any candidates. `evaluator` drives it."""

from typing import NamedTuple

from epimine.counting.measures import HEAD_CODE
from epimine.counting.neighbourhoods import BEGIN, END, Neighbourhood, fill_neighbourhood, is_worth_a_neighbourhood
from epimine.counting.occurrences import join_serial, join_unordered, pack
from epimine.counting.rank_index import RankIndexes, index_of, join_by_index
from epimine.counting.supports import head_support, support_of, total_delay
from epimine.counting.timeline import Timeline
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT, SERIAL, SIMULTANEOUS
from epimine.runtime.arrays import Flags, Ints, Longs, Positions
from epimine.runtime.jit import helper, inline, kernel, slicer

DELAY = 4  # in place of an op: asks for `total_delay` of the right operand within the left
HIGH, LOW, FREE_FROM = TOTAL_COLUMNS = range(3)  # as `support_of` returns them
# The fields of `Memo.state`: how much of the arena is used, how many nodes are there, and the length that it needs.
ARENA_USED, _KEPT, ARENA_WANTED = range(3)
# The first pending nodes are those that a row itself needs.
_LEFT_OPERAND, _RIGHT_OPERAND, _FIRST_STEP = range(3)
_OWN = 3
_WORK_PER_CALL = 10_000_000
_LOOK_UPS_PER_STEP = 6  # in a rank index, for a step of a join without one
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
    indexes: RankIndexes
    state: Longs


class OccurrenceLists(NamedTuple):
    """Lists end to end: row r's is occurrences[ends[r - 1]:ends[r]], and the first begins at 0."""

    occurrences: Longs
    ends: Longs


@kernel
def list_singles(line: Timeline, singles: Longs) -> None:
    for index in range(len(singles)):
        end = line.after[line.by_type[index]]
        singles[index] = pack(end - 1, end)


@slicer
def _list_of(nodes: Ints, memo: Memo, node: int) -> Longs:
    return (memo.singles if nodes[node, OP] == EVENT else memo.arena)[memo.spans[node, BEGIN] : memo.spans[node, END]]


@inline
def _length_of(spans: Longs, node: int) -> int:
    return spans[node, END] - spans[node, BEGIN]


@inline
def _is_listed(nodes: Ints, spans: Longs, node: int) -> bool:
    return nodes[node, OP] == EVENT or spans[node, BEGIN] > 0


@inline
def _suits_index(closes: Positions, op: int, lefts: int, rights: int) -> bool:
    return op == SERIAL and len(closes) == 0 and lefts <= _LOOK_UPS_PER_STEP * rights


@helper
def _forget(nodes: Ints, memo: Memo, waiting: int) -> None:
    """Keep only the lists of pending nodes and their operands, and move them to the front."""
    for place in range(memo.state[_KEPT]):
        memo.pinned[memo.kept[place]] = False
    for place in range(waiting):
        node = memo.pending[place]
        memo.pinned[node] = memo.pinned[nodes[node, LEFT]] = memo.pinned[nodes[node, RIGHT]] = True
    top, kept = 1, 0
    for place in range(memo.state[_KEPT]):
        node = memo.kept[place]
        begin, end = memo.spans[node, BEGIN], memo.spans[node, END]
        memo.spans[node, BEGIN] = memo.spans[node, END] = 0
        if memo.pinned[node]:
            for index in range(end - begin):
                memo.arena[top + index] = memo.arena[begin + index]
            memo.spans[node, BEGIN], memo.spans[node, END] = top, top + end - begin
            memo.kept[kept] = node
            top += end - begin
            kept += 1
    memo.state[ARENA_USED], memo.state[_KEPT] = top, kept


@helper
def _make_room(nodes: Ints, memo: Memo, waiting: int, room: int) -> bool:
    if memo.state[ARENA_USED] + room >= len(memo.arena):
        _forget(nodes, memo, waiting)
        needed = memo.state[ARENA_USED] + room
        if needed + needed // 8 >= len(memo.arena):
            memo.state[ARENA_WANTED] = needed + needed // 4 + min(2 * needed, _SPARE)
            return False
    return True


@inline
def _add_pending(nodes: Ints, spans: Longs, pending: Ints, waiting: int) -> int:
    """Add pending nodes until the last can be listed, and return their number: _OWN if the row needs no more."""
    for place in range(_OWN):
        if waiting == _OWN and not _is_listed(nodes, spans, pending[place]):
            pending[waiting] = pending[place]
            waiting += 1
    while waiting > _OWN:
        left, right = nodes[pending[waiting - 1], LEFT], nodes[pending[waiting - 1], RIGHT]
        operand = right if _is_listed(nodes, spans, left) else left
        if _is_listed(nodes, spans, operand):
            break
        pending[waiting] = operand
        waiting += 1
    return waiting


@inline
def _hub_of(nodes: Ints, candidates: Ints, row: int) -> int:
    """The operand that a row composes with a single type, or -1."""
    if candidates[row, OP] == EVENT or candidates[row, OP] == DELAY:
        return -1
    if nodes[candidates[row, RIGHT], OP] == EVENT:
        return candidates[row, LEFT]
    return candidates[row, RIGHT] if nodes[candidates[row, LEFT], OP] == EVENT else -1


@inline
def _steps_with(closes: Positions, nodes: Ints, spans: Longs, candidates: Ints, row: int, hub: int) -> int:
    """The work of the rows from `row` on that share a hub, if they are joined without its neighbourhood."""
    steps = 0
    while row < len(candidates) and _hub_of(nodes, candidates, row) == hub:
        lefts, rights = _length_of(spans, candidates[row, LEFT]), _length_of(spans, candidates[row, RIGHT])
        is_quick = _suits_index(closes, candidates[row, OP], lefts, rights)
        steps += lefts // _LOOK_UPS_PER_STEP if is_quick else min(lefts, rights)
        row += 1
    return steps


@inline
def _join(line: Timeline, op: int, lefts: Longs, rights: Longs, ranks: Longs, joined: Longs) -> int:
    if op != SERIAL:
        return join_unordered(line, lefts, rights, op == SIMULTANEOUS, joined)
    if len(ranks):
        return join_by_index(line, lefts, rights, ranks, joined)
    return join_serial(line, lefts, rights, joined)


@kernel
def count_candidates(
    line: Timeline,
    nodes: Ints,
    memo: Memo,
    around: Neighbourhood,
    candidates: Ints,
    totals: Longs,
    listing: OccurrenceLists,
    done: int,
) -> int:
    """Write a row of `totals` for each row (op, left, right) from `done` on, and return how far it got.

    If `listing` has an end for each row, it gets the lists of the rows of this call instead. The row (EVENT, node,
    node) stands for a type, or any other node. Rows that compose one episode, their *hub*, with many types should be
    adjacent: they share one sweep of its neighbourhood.
    """
    spans, pending, state = memo.spans, memo.pending, memo.state
    work, waiting, swept, considered = _WORK_PER_CALL, _OWN, -1, -1
    listed = 0
    # Each turn makes one join: of a node that the row needs, or else of the row.
    while done < len(candidates) and work > 0:
        first_step = candidates[done, LEFT]
        while line.measure == HEAD_CODE and nodes[first_step, OP] == SERIAL:
            first_step = nodes[first_step, LEFT]
        pending[_LEFT_OPERAND], pending[_RIGHT_OPERAND] = candidates[done, LEFT], candidates[done, RIGHT]
        pending[_FIRST_STEP] = first_step
        waiting = _add_pending(nodes, spans, pending, waiting)
        node = pending[waiting - 1] if waiting > _OWN else -1
        row = candidates[done] if node < 0 else nodes[node]
        op, left, right = row[OP], row[LEFT], row[RIGHT]
        room = 1 + min(_length_of(spans, right) + _length_of(spans, left) * (op != SERIAL), len(line.times))
        if not _make_room(nodes, memo, waiting, room):
            break
        lefts, rights = _list_of(nodes, memo, left), _list_of(nodes, memo, right)

        hub = _hub_of(nodes, candidates, done) if node < 0 else -1
        if hub >= 0 and hub != considered:
            considered, hubs = hub, lefts if hub == left else rights
            if is_worth_a_neighbourhood(line, hubs, _steps_with(line.closes, nodes, spans, candidates, done, hub)):
                swept = hub
                work -= fill_neighbourhood(line, hubs, around)
        look_ups = len(lefts) * _suits_index(line.closes, op, len(lefts), len(rights))
        if hub >= 0 and hub == swept:
            code = min(left + right - hub, len(around.spans) - 1)
            near = around.occurrences[around.spans[code, BEGIN] : around.spans[code, END]]
            lefts, rights, look_ups = (lefts, near, 0) if hub == left else (near, rights, min(look_ups, len(near)))
        work -= min(len(lefts), len(rights)) + 8

        joined = lefts
        if op != EVENT and op != DELAY:
            joined = memo.arena[state[ARENA_USED] : state[ARENA_USED] + room]
            ranks = index_of(memo.indexes, right, rights, look_ups)
            joined = joined[: _join(line, op, lefts, rights, ranks, joined)]
        if node >= 0:
            spans[node, BEGIN], spans[node, END] = state[ARENA_USED], state[ARENA_USED] + len(joined)
            memo.kept[state[_KEPT]] = node
            state[ARENA_USED] += len(joined)
            state[_KEPT] += 1
            waiting -= 1
            continue

        if len(listing.ends):
            if listed + len(joined) > len(listing.occurrences):
                break
            for index in range(len(joined)):
                listing.occurrences[listed + index] = joined[index]
            listed += len(joined)
            listing.ends[done] = listed
            done += 1
            continue

        if op == DELAY:
            high, low = total_delay(line, lefts, rights)
        elif line.measure != HEAD_CODE:
            high, low, totals[done, FREE_FROM] = support_of(line, joined, totals[done, FREE_FROM])
        elif op == SIMULTANEOUS:
            high, low = 0, len(joined)
        else:
            heads = _list_of(nodes, memo, first_step)
            ranks = index_of(memo.indexes, first_step, heads, 2 * len(joined))
            high, low = 0, head_support(joined, memo.earliest, heads, ranks)
        totals[done, HIGH], totals[done, LOW] = high, low
        done += 1
    return done
