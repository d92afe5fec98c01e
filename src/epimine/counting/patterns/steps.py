"""The kernels that match a pattern, step by step.

The list of a prefix holds, for every instant at which it can end, the occurrence with the latest start. A step
follows the latest end that its lower bound allows: an earlier one starts no later, is further away, and has at least
the same forbidden events between. The list is thinned to its minimal occurrences at the end, and where no
upper bound or absence could need the others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.evaluate import OccurrenceLists
from epimine.counting.occurrences import (
    add_joined,
    end_of,
    first_starting_from,
    join_serial,
    last_ending_by,
    pack,
    start_of,
)
from epimine.counting.patterns.table import ENDLESS, PatternTable
from epimine.counting.rank_index import RankIndexes, fill_ranks, index_of, join_by_index, starts_before
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper, inline, kernel, slicer

_WORK_PER_CALL = 10_000_000
_NOT_ALONE = -1
_NO_END = 2**31 - 1  # fits no window
# A join looks each instant up in an index of the prefix, unless either list is so much shorter that skipping pays.
_MOST_INSTANTS_PER_PREFIX, _MOST_WORDS_PER_INSTANT = 8, 4
_BEFORE, _BETWEEN, _AFTER = range(3)  # where a link lies among the steps


class TypeLists(NamedTuple):
    """Where each type occurs."""

    line: Timeline
    singles: Longs  # the types' lists, laid out as `Timeline.by_type`
    group_starts: Longs
    group_ranks: Longs  # a rank index of those


class PatternScratch(NamedTuple):
    """One thread's room. Each list is as long as the log."""

    step: Longs
    prefixes: Longs  # two lists, for a prefix and the next
    marks: NDArray[np.uint64]  # a bit for each event; all are clear between uses
    indexes: RankIndexes  # of types
    prefix_ranks: Longs
    parents: Longs  # for each occurrence of the last list that was made, its place in the list before


@kernel
def list_patterns(
    log: TypeLists, table: PatternTable, scratch: PatternScratch, listing: OccurrenceLists, row: int, most_steps: int
) -> int:
    """List the minimal occurrences of patterns from `row` on, cut to `most_steps`. Returns the first not listed."""
    work = filled = 0
    while row + 1 < len(table.link_starts) and work < _WORK_PER_CALL:
        if filled + len(log.singles) > len(listing.occurrences):
            break
        first, last = table.link_starts[row], table.link_starts[row + 1] - 1
        found = scratch.step[:0]
        for place in range(first, min(last, first + most_steps)):
            room, link = scratch.prefixes[place % 2], table.links[place]
            if place == first and _has_one_type(link) and not _has_absence(link) and not link["least"]:
                found = _list_of(log, table.types[link["first_type"]])
            elif place > first and _is_plain(log.line, link, table.links[place + 1], place + 1 == last):
                found = room[: _extend_plainly(log, table, scratch, link, found, room)]
            else:
                found = room[: extend(log, table, scratch, place, place == first, found, room)]
            work += len(found) + len(scratch.marks)
            if not len(found):
                break
        filled += finish(log, table, scratch, last, found, listing.occurrences[filled:])
        listing.ends[row] = filled
        row += 1
    return row


@kernel
def extend(
    log: TypeLists,
    table: PatternTable,
    scratch: PatternScratch,
    place: int,
    is_first: bool,
    before: Longs,
    found: Longs,
) -> int:
    """Write the list of the prefix that ends with the step after a link, and return its length."""
    link = table.links[place]
    step = _list_of(log, table.types[link["first_type"]])
    if not _has_one_type(link):
        room = found if is_first else scratch.step
        step = room[: _list_step(log, table, scratch.marks, link, room)]
    if is_first:
        for index in range(len(step) if _has_one_type(link) else 0):
            found[index] = step[index]
        return _without_blocked(log, table, scratch, place, signed(_BEFORE), before, found[: len(step)])
    ranks, code = scratch.prefix_ranks[:0], table.types[table.links[place - 1]["first_type"]]
    if len(step) <= _MOST_INSTANTS_PER_PREFIX * len(before):
        # A prefix that ends at every instant of its last type can use that type's index.
        if _has_one_type(table.links[place - 1]) and len(before) == len(_list_of(log, code)):
            ranks = index_of(scratch.indexes, code, _list_of(log, code), len(step))
        elif len(scratch.prefix_ranks) // _MOST_WORDS_PER_INSTANT <= len(step):
            ranks = scratch.prefix_ranks
            fill_ranks(before, ranks, True)
    length = _join(log.line, scratch, link, before, ranks, step, found)
    return _without_blocked(log, table, scratch, place, signed(_BETWEEN), before, found[:length])


@kernel
def finish(
    log: TypeLists, table: PatternTable, scratch: PatternScratch, place: int, before: Longs, found: Longs
) -> int:
    """Write the minimal occurrences among those that meet a pattern's last link, and return how many they are."""
    length, latest_start = 0, -1
    if not _has_absence(table.links[place]) and not table.links[place]["least"]:
        for index in range(len(before)):
            found[unsigned(length)], scratch.parents[unsigned(length)] = before[index], index
            length += start_of(before[index]) > latest_start
            latest_start = start_of(before[index])
        return length
    for index in range(len(before)):
        found[index], scratch.parents[index] = before[index], index
    for index in range(_without_blocked(log, table, scratch, place, signed(_AFTER), before, found[: len(before)])):
        start = start_of(found[index])
        length = _keep(scratch, found, index, length, start > latest_start)
        latest_start = start
    return length


@inline
def _is_plain(line: Timeline, link: Any, following: Any, is_last: bool) -> bool:
    """Whether a step asks nothing of its link, and the next link can use no later end where the earliest fails."""
    if len(line.opens) or len(line.closes) or _has_absence(link) or _has_absence(following) or link["least"]:
        return False
    return link["most"] == unsigned(ENDLESS) and (is_last or following["most"] == unsigned(ENDLESS))


@inline
def _has_one_type(link: Any) -> bool:
    return link["stop_type"] == link["first_type"] + 1


@inline
def _has_absence(link: Any) -> bool:
    return link["all_absent"] or link["stop_absence"] > link["first_absence"]


@helper
def _extend_plainly(
    log: TypeLists, table: PatternTable, scratch: PatternScratch, link: Any, before: Longs, found: Longs
) -> int:
    """As `extend`, but with only the earliest end for each start, as the join of plain episodes gives."""
    code = table.types[link["first_type"]]
    step, ranks = _list_of(log, code), scratch.prefix_ranks[:0]
    if _has_one_type(link):
        ranks = index_of(scratch.indexes, code, step, len(before))
    elif link["needs_all"]:
        step = scratch.step[: _list_step(log, table, scratch.marks, link, scratch.step)]
    else:
        return _join_any(log, scratch, table.types[link["first_type"] : link["stop_type"]], before, found)
    return (
        join_by_index(log.line, before, step, ranks, found)
        if len(ranks)
        else join_serial(log.line, before, step, found)
    )


@inline
def _join_any(log: TypeLists, scratch: PatternScratch, codes: Any, before: Longs, found: Longs) -> int:
    """Follow each occurrence by the earliest of several types, whose own indexes spare listing their instants."""
    ends = scratch.step[: len(before)]
    for index in range(len(ends)):
        ends[index] = _NO_END
    for code in codes:
        events, following = _list_of(log, code), 0
        ranks = index_of(scratch.indexes, code, events, len(before))
        for index in range(len(before)):
            edge = end_of(before[index])
            following = starts_before(ranks, edge) if len(ranks) else first_starting_from(events, following, edge)
            if following == len(events):
                break
            ends[index] = min(ends[index], end_of(events[unsigned(following)]))
    length = last_end = 0
    for index in range(len(before)):
        length, last_end = add_joined(log.line.reach, found, length, last_end, start_of(before[index]), ends[index])
    return length


@slicer
def _list_of(log: TypeLists, code: int) -> Longs:
    return log.singles[log.line.type_starts[code] : log.line.type_starts[code + 1]]


@helper
def _list_step(log: TypeLists, table: PatternTable, marks: NDArray[np.uint64], link: Any, step: Longs) -> int:
    """Write the instants of a step with several types, and return how many they are."""
    codes, length = table.types[link["first_type"] : link["stop_type"]], 0
    if link["needs_all"]:
        common = _list_of(log, codes[0])
        for code in codes[1:]:
            others, other, length = _list_of(log, code), 0, 0
            for instant in common:
                other = first_starting_from(others, other, start_of(instant))
                step[length] = instant
                length += other < len(others) and others[other] == instant
            common = step[:length]
        return length
    for code in codes:
        for instant in _list_of(log, code):
            marks[unsigned(start_of(instant) >> 6)] |= unsigned(1) << unsigned(start_of(instant) & 63)
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            position = 64 * word + signed(trailing_zeros(bits))
            step[unsigned(length)] = pack(position, position + 1)
            length += 1
            bits &= bits - unsigned(1)
    return length


@inline
def _join(
    line: Timeline, scratch: PatternScratch, link: Any, before: Longs, ranks: Longs, step: Longs, found: Longs
) -> int:
    """Follow the prefix by the step, within the window and the bounds. `ranks` index its ends, or are empty."""
    is_indexed, least, most = len(ranks) > 0, link["least"], link["most"]
    prefix = length = 0
    instant = first_starting_from(step, signed(0), end_of(before[0])) if len(before) else len(step)
    while instant < len(step):
        at = start_of(step[unsigned(instant)])
        latest = starts_before(ranks, at) - 1 if is_indexed else last_ending_by(before, prefix, at)
        if least and not _is_ripe(line, end_of(before[unsigned(latest)]), at, least):
            latest = prefix
            while latest + 1 < len(before) and _is_ripe(line, end_of(before[latest + 1]), at, least):
                latest += 1
        prefix = latest
        start, end = start_of(before[unsigned(prefix)]), end_of(before[unsigned(prefix)])
        delay = unsigned(line.times[unsigned(at)] - line.times[unsigned(end - 1)])
        is_near = (at < line.reach[unsigned(start)]) & (delay <= most)
        found[unsigned(length)], scratch.parents[unsigned(length)] = pack(start, at + 1), prefix
        length += is_near & (delay >= least)
        instant += 1
        if not is_indexed and not is_near:  # then this prefix is too far from every later instant as well
            if prefix + 1 == len(before):
                break
            instant = first_starting_from(step, instant, end_of(before[prefix + 1]))
    return length


@inline
def _is_ripe(line: Timeline, end: int, at: int, least: int) -> bool:
    """Whether the instant that ends at `end` lies at least so long before a position, or in an earlier window."""
    last = unsigned(end - 1)
    return (end <= at) & ((at >= line.reach[last]) | (unsigned(line.times[unsigned(at)] - line.times[last]) >= least))


@inline
def _keep(scratch: PatternScratch, found: Longs, index: int, length: int, is_kept: Any) -> int:
    """Move an occurrence to the end of those kept so far, and return how many those are if it `is_kept`."""
    found[unsigned(length)] = found[unsigned(index)]
    scratch.parents[unsigned(length)] = scratch.parents[unsigned(index)]
    return length + is_kept


@helper
def _without_blocked(
    log: TypeLists, table: PatternTable, scratch: PatternScratch, place: int, side: int, before: Longs, found: Longs
) -> int:
    """Keep the occurrences for which a link's absences are certain, and return how many they are."""
    link, count = table.links[place], len(found)
    if side != _BETWEEN and link["least"]:
        length = 0
        for index in range(count):
            time = log.line.times[unsigned(end_of(found[index]) - 1)]
            room = time - table.first_time if side == _BEFORE else table.last_time - time
            length = _keep(scratch, found, index, length, unsigned(room) >= link["least"])
        count = length
    if link["all_absent"]:
        length = 0
        for index in range(count):
            end_before = end_of(before[scratch.parents[index]]) if side == _BETWEEN else 0
            is_clear = _has_no_neighbour(log, table, place, side, end_before, end_of(found[index]))
            length = _keep(scratch, found, index, length, is_clear)
        count = length
    for absence in table.absences[link["first_absence"] : link["stop_absence"]]:
        count = _without_type(log, scratch, absence, side, link["most"], before, found[:count])
    return count


@inline
def _without_type(
    log: TypeLists, scratch: PatternScratch, absence: Any, side: int, reach: int, before: Longs, found: Longs
) -> int:
    events = _list_of(log, absence["type"])
    if not len(events):
        return len(found)
    ranks = index_of(scratch.indexes, absence["type"], events, len(found))
    length = following = 0
    for index in range(len(found)):
        # The absence covers the instants from `first` on, and those before `stop`.
        at = end_of(found[index]) - 1
        step_before = end_of(before[unsigned(scratch.parents[index])]) - 1 if side == _BETWEEN else at
        first, stop = step_before + absence["is_named_before"], at + 1 - absence["is_named_after"]
        edge = stop if side == _BEFORE else first
        following = starts_before(ranks, edge) if len(ranks) else first_starting_from(events, following, edge)
        nearest = following - 1 if side == _BEFORE else following
        exists = 0 <= nearest < len(events)
        other = start_of(events[unsigned(nearest if exists else 0)])
        is_within = other < stop if side == _BETWEEN else _is_within(log, min(at, other), max(at, other), reach)
        length = _keep(scratch, found, index, length, not (exists & is_within))
    return length


@inline
def _is_within(log: TypeLists, earlier: int, later: int, reach: int) -> bool:
    """Whether two positions are in one group, and at most so long apart."""
    is_one_group = starts_before(log.group_ranks, earlier + 1) == starts_before(log.group_ranks, later + 1)
    return is_one_group & (unsigned(log.line.times[unsigned(later)] - log.line.times[unsigned(earlier)]) <= reach)


@inline
def _begin_if_alone(line: Timeline, table: PatternTable, link: Any, end: int) -> int:
    """The first position of an instant, or _NOT_ALONE if it has a type that the step after a link does not name."""
    position = end
    while position and line.after[position - 1] == end:
        position -= 1
        is_named = False
        for index in range(link["first_type"], link["stop_type"]):
            is_named |= table.types[index] == line.types[position]
        if not is_named:
            return _NOT_ALONE
    return position


@inline
def _has_no_neighbour(log: TypeLists, table: PatternTable, place: int, side: int, end_before: int, end: int) -> bool:
    """Whether `!*` holds at a link, for the instant that ends at `end`."""
    line, link = log.line, table.links[place]
    begin = _begin_if_alone(line, table, table.links[place - 1] if side == _AFTER else link, end)
    if begin == _NOT_ALONE:
        return False
    if side == _BETWEEN:
        return begin == end_before and _begin_if_alone(line, table, table.links[place - 1], begin) != _NOT_ALONE
    if side == _BEFORE:
        return begin == 0 or not _is_within(log, begin - 1, begin, link["most"])
    return end == len(log.singles) or not _is_within(log, end - 1, end, link["most"])
