"""The kernels that match a pattern, step by step.

The list of a prefix holds, for every instant at which it can end, the occurrence with the latest start. A step
follows the latest end that its lower bound allows: an earlier one starts no later, is further away, and has at least
the same forbidden events between. So only the whole pattern's list is thinned to its minimal occurrences.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.evaluate import Listing
from epimine.counting.occurrences import end_of, first_at_least, first_starting_from, last_ending_by, pack, start_of
from epimine.counting.patterns.table import PatternTable
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper, inline, kernel, slicer

_WORK_PER_CALL = 10_000_000
_NOT_ALONE = -1


class Instants(NamedTuple):
    """Where each type occurs."""

    line: Timeline
    singles: Longs  # the types' lists, laid out as `Timeline.by_type`
    group_starts: Longs


class Scratch(NamedTuple):
    """One thread's room. Each list is as long as the log."""

    step: Longs
    prefixes: Longs  # two lists, for a prefix and the next
    marks: NDArray[np.uint64]  # a bit for each event; all are clear between uses
    cursors: Longs  # for each absence, a place in its type's list
    parents: Longs  # empty, or for each occurrence of the last list that was made, its place in the list before


@kernel
def list_patterns(
    log: Instants, table: PatternTable, scratch: Scratch, listing: Listing, row: int, most_steps: int
) -> int:
    """List the minimal occurrences of patterns from `row` on, cut to `most_steps`. Returns the first not listed."""
    work = filled = 0
    while row + 1 < len(table.link_starts) and work < _WORK_PER_CALL:
        if filled + len(log.singles) > len(listing.occurrences):
            break
        first, last = table.link_starts[row], table.link_starts[row + 1] - 1
        found = scratch.step[:0]
        for place in range(first, min(last, first + most_steps)):
            room = scratch.prefixes[place % 2]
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
    log: Instants, table: PatternTable, scratch: Scratch, place: int, is_first: bool, before: Longs, found: Longs
) -> int:
    """Write the list of the prefix that ends with the step after a link, and return its length."""
    link = table.links[place]
    step = _list_of(log, table.types[link["first_type"]])
    if link["stop_type"] > link["first_type"] + 1:
        step = scratch.step[: _list_step(log, table, scratch, link)]
    scratch.cursors[link["first_absence"] : link["stop_absence"]] = 0
    if not is_first:
        return _join(log, table, scratch, place, before, step, found)
    length = group = 0
    for instant in step:
        found[length] = instant
        if _has_absence(link):
            group = first_at_least(log.group_starts, group, -1, end_of(instant))
            length += _is_clear_before(log, table, scratch, link, end_of(instant), log.group_starts[group - 1])
        else:
            length += 1
    return length


@kernel
def finish(log: Instants, table: PatternTable, scratch: Scratch, place: int, before: Longs, found: Longs) -> int:
    """Write the minimal occurrences among those that meet a pattern's last link, and return how many they are."""
    link = table.links[place]
    scratch.cursors[link["first_absence"] : link["stop_absence"]] = 0
    length, group, latest_start = 0, 0, -1
    for index in range(len(before)):
        start, end = start_of(before[index]), end_of(before[index])
        is_kept = start > latest_start
        if is_kept and _has_absence(link):
            group = first_at_least(log.group_starts, group, -1, end)
            is_kept = _is_clear_after(log, table, scratch, place, end, log.group_starts[group])
        found[length] = before[index]
        if len(scratch.parents):
            scratch.parents[length] = index
        length += is_kept
        latest_start = start if is_kept else latest_start
    return length


@slicer
def _list_of(log: Instants, code: int) -> Longs:
    return log.singles[log.line.type_starts[code] : log.line.type_starts[code + 1]]


@inline
def _has_absence(link: Any) -> bool:
    return link["all_absent"] or link["stop_absence"] > link["first_absence"]


@helper
def _list_step(log: Instants, table: PatternTable, scratch: Scratch, link: Any) -> int:
    """Write the instants of a step with several types to `scratch.step`, and return how many they are."""
    codes, step, marks = table.types[link["first_type"] : link["stop_type"]], scratch.step, scratch.marks
    length = 0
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
    log: Instants, table: PatternTable, scratch: Scratch, place: int, before: Longs, step: Longs, found: Longs
) -> int:
    line, link = log.line, table.links[place]
    least, most = link["least"], link["most"]
    prefix = instant = length = 0
    while prefix < len(before):
        instant = first_starting_from(step, instant, end_of(before[prefix]))
        if instant == len(step):
            break
        at = start_of(step[instant])
        if least:
            while prefix + 1 < len(before) and _is_ripe(line, end_of(before[prefix + 1]), at, least):
                prefix += 1
        else:
            prefix = last_ending_by(before, prefix, at)
        start, end = start_of(before[prefix]), end_of(before[prefix])
        delay = unsigned(line.times[at] - line.times[unsigned(end - 1)])
        # A prefix that fails any of these fails them for every later instant too.
        is_alive = (at < line.reach[start]) & (delay <= most)
        if _has_absence(link) and is_alive:
            is_alive = _is_clear_between(log, table, scratch, place, end, at + 1)
        found[unsigned(length)] = pack(start, at + 1)
        if len(scratch.parents):
            scratch.parents[length] = prefix
        length += is_alive & (delay >= least)
        prefix += not is_alive
        instant += 1
    return length


@inline
def _is_ripe(line: Timeline, end: int, at: int, least: int) -> bool:
    """Whether the instant that ends at `end` lies at least so long before a position, or in an earlier window."""
    return end <= at and (at >= line.reach[end - 1] or unsigned(line.times[at] - line.times[end - 1]) >= least)


@inline
def _nearest(log: Instants, table: PatternTable, scratch: Scratch, absence: int, end: int) -> tuple[int, bool, int]:
    """For a forbidden type: the end of its last instant before that of `end`, or 0; whether it is in that one; and
    the end of its next, or one past the log's. The instants that are asked about must not go back.
    """
    events = _list_of(log, table.absences[absence]["type"])
    index = scratch.cursors[absence] = first_starting_from(events, scratch.cursors[absence], end - 1)
    is_within = index < len(events) and end_of(events[index]) == end
    previous = end_of(events[index - 1]) if index else 0
    following = end_of(events[index + is_within]) if index + is_within < len(events) else len(log.singles) + 1
    return previous, is_within, following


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
def _is_clear_between(log: Instants, table: PatternTable, scratch: Scratch, place: int, end: int, until: int) -> bool:
    link = table.links[place]
    if link["all_absent"]:
        is_next = _begin_if_alone(log.line, table, link, until) == end
        if not is_next or _begin_if_alone(log.line, table, table.links[place - 1], end) == _NOT_ALONE:
            return False
    for index in range(link["first_absence"], link["stop_absence"]):
        absence = table.absences[index]
        _, is_within, following = _nearest(log, table, scratch, index, end)
        if (is_within and not absence["is_named_before"]) or following <= until - absence["is_named_after"]:
            return False
    return True


@inline
def _is_clear_before(log: Instants, table: PatternTable, scratch: Scratch, link: Any, end: int, group: int) -> bool:
    """`group` is the first position of the instant's group."""
    times, time = log.line.times, log.line.times[end - 1]
    if unsigned(time - table.first_time) < link["least"]:
        return False
    latest = _begin_if_alone(log.line, table, link, end) if link["all_absent"] else 0
    if latest == _NOT_ALONE:
        return False
    for index in range(link["first_absence"], link["stop_absence"]):
        previous, is_within, _ = _nearest(log, table, scratch, index, end)
        if is_within and not table.absences[index]["is_named_after"]:
            return False
        latest = max(latest, previous)
    return latest <= group or unsigned(time - times[latest - 1]) > link["most"]


@inline
def _is_clear_after(log: Instants, table: PatternTable, scratch: Scratch, place: int, end: int, group_end: int) -> bool:
    times, time, link = log.line.times, log.line.times[end - 1], table.links[place]
    if unsigned(table.last_time - time) < link["least"]:
        return False
    if link["all_absent"] and _begin_if_alone(log.line, table, table.links[place - 1], end) == _NOT_ALONE:
        return False
    soonest = end + 1 if link["all_absent"] else group_end + 1
    for index in range(link["first_absence"], link["stop_absence"]):
        _, is_within, following = _nearest(log, table, scratch, index, end)
        if is_within and not table.absences[index]["is_named_before"]:
            return False
        soonest = min(soonest, following)
    return soonest > group_end or unsigned(times[soonest - 1] - time) > link["most"]
