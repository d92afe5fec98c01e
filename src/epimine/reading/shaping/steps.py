"""The steps of shaping a sorted log.

A step that must see a whole group takes the log in consecutive pieces, cut between ticks. A log in memory is one piece.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.episodes import quote
from epimine.log.build import order_by_group_and_time, stable_order, with_ties
from epimine.log.clock import Clock
from epimine.log.debounce import debounced
from epimine.log.eventlog import EventLog
from epimine.log.events import IS_END, UNENDED
from epimine.log.options import Ties
from epimine.reading.shaping.options import Shaping
from epimine.reading.shaping.periods import part_names, periods_of, session_names

END_OF = "end of "


class Removed(NamedTuple):
    """How many events shaping took out."""

    outside_limits: int = 0  # of duration
    repeats: int = 0  # merged or debounced


def shaped(log: EventLog, shaping: Shaping, ties: Ties, last_time: int) -> tuple[EventLog, Removed]:
    """All steps, on a log fresh from its builder. `last_time` is that of its whole input."""
    options = shaping.options
    if not len(log):
        return replace(log, ties=ties, clock=Clock(blank=True) if options.in_order else log.clock), Removed()
    if options.state is not None:
        (log,) = paired([log])
    limited = within_limits(log, shaping, last_time)
    offered, outside = len(limited), len(log) - len(limited)
    log = debounced(with_ties(limited, ties), shaping.debounce)
    del limited
    removed = Removed(outside, offered - len(log))
    if options.state is not None or outside:
        log = without_unused_types(log)
    if options.with_ends and len(log):
        log = replace(with_ties(with_ends(log), ties), origin=log.origin)
    if len(log):
        (log,) = in_parts([log], shaping)
    return log, removed


def ends_by_state(
    times: NDArray[np.int64], ends: NDArray[np.int64], keys: NDArray[np.integer], groups: NDArray[np.integer] | None
) -> NDArray[np.int64]:
    """`ends`, in which each that was unended is the time of the next OFF row of its key and group, if there is one."""
    order = stable_order(keys)
    ordered_ends, keys = ends.take(order), keys.take(order)
    places = np.where(ordered_ends == IS_END, np.arange(len(order)), len(order))
    next_off = np.minimum.accumulate(places[::-1])[::-1]
    ons = np.flatnonzero((ordered_ends == UNENDED) & (next_off < len(order)))
    ons = ons[keys[ons] == keys[next_off[ons]]]
    ons, offs = order[ons], order[next_off[ons]]
    if groups is not None:
        is_same = groups[ons] == groups[offs]
        ons, offs = ons[is_same], offs[is_same]
    ends = ends.copy()
    ends[ons] = np.maximum(times[offs], times[ons])  # in a live log, an OFF row may be late
    return ends


def paired(pieces: Iterable[EventLog]) -> Iterator[EventLog]:
    """`--state`: the ON rows, with their ends. The pieces come from the last to the first, and share their codes."""
    group, first_offs = None, np.empty(0, np.int64)  # of the later pieces: their first group, and its OFF of each type
    for log in pieces:
        assert log.ends is not None
        ends = ends_by_state(log.times, log.ends, log.types, log.group_numbers())
        if group is not None and log.group_names[-1] == group:
            last_group = slice(log.group_starts[-2], None)
            is_unended = ends[last_group] == UNENDED
            ends[last_group][is_unended] = first_offs[log.types[last_group][is_unended]]
        if group is None or log.group_names[0] != group:
            group, first_offs = log.group_names[0], np.full(len(log.type_names), UNENDED)
        offs = np.flatnonzero(ends[: log.group_starts[1]] == IS_END)
        np.minimum.at(first_offs, log.types[offs], log.times[offs])
        yield replace(log, ends=ends).where(ends != IS_END)


def within_limits(log: EventLog, shaping: Shaping, last_time: int) -> EventLog:
    if not shaping.limits_durations:
        return log
    assert log.ends is not None
    return log.where(shaping.within_limits(log.times, log.ends, last_time))


def without_unused_types(log: EventLog) -> EventLog:
    is_used = np.bincount(log.types, minlength=len(log.type_names)) > 0
    if is_used.all():
        return log
    names = [log.type_names[code] for code in np.flatnonzero(is_used).tolist()]
    return replace(log, types=(np.cumsum(is_used, dtype=np.int32) - 1).take(log.types), type_names=names)


def with_ends(log: EventLog) -> EventLog:
    """`--with-ends`: an event for each end before `--end`, after the starts of its tick. It has its start's row."""
    assert log.ends is not None
    ended = np.flatnonzero(log.ends < (UNENDED if log.end is None else min(log.end, UNENDED)))
    ending = np.flatnonzero(np.bincount(log.types[ended])).tolist()
    end_names = {code: END_OF + log.type_names[code] for code in ending}
    names = sorted({*log.type_names, *end_names.values()}, key=quote)
    codes = {name: code for code, name in enumerate(names)}
    start_codes = np.array([codes[name] for name in log.type_names], np.int32)
    end_codes = np.zeros_like(start_codes)
    end_codes[ending] = [codes[name] for name in end_names.values()]

    columns: dict[str, Any] = {
        name: np.concatenate([each, each[ended]]) for name, each in log.aligned_columns().items()
    }
    columns["times"][len(log) :], columns["ends"][len(log) :] = log.ends[ended], IS_END
    columns["types"] = np.concatenate([start_codes.take(log.types), end_codes.take(log.types[ended])])
    groups = log.group_numbers()
    order = order_by_group_and_time(np.concatenate([groups, groups[ended]]), columns["times"])
    kept = log.kept
    if order is not None:
        for name in columns:
            columns[name] = columns[name].take(order)
        kept = kept and kept.after_take(order, len(order))
    starts = log.group_starts + np.searchsorted(ended, log.group_starts)
    return replace(log, **columns, group_starts=starts, type_names=names, ties="row-order", kept=kept)


def in_parts(pieces: Iterable[EventLog], shaping: Shaping) -> Iterable[EventLog]:
    """`--session-gap`, `--period` and `--in-order`. No piece may be empty. A group's parts stay in time order."""
    if gap := shaping.session_gap:
        pieces = _in_sessions(pieces, gap)
    if period := shaping.period:
        pieces = (_in_periods(log, period) for log in pieces)
    return _in_positions(pieces) if shaping.options.in_order else pieces


def _in_sessions(pieces: Iterable[EventLog], gap: int) -> Iterator[EventLog]:
    group, last_time, last_number = None, 0, 0  # with which the piece before ended
    for log in pieces:
        starts = _cut_at(log, np.flatnonzero(np.diff(log.times).view(np.uint64) >= gap) + 1)
        owners = log.groups_of(starts[:-1])
        numbers = np.arange(1, len(starts)) - np.searchsorted(starts, log.group_starts)[owners]
        if group is not None and log.group_names[0] == group:
            goes_on = int(log.times[0]) - last_time < gap
            numbers[owners == 0] += last_number - 1 if goes_on else last_number
        group, last_time, last_number = log.group_names[-1], int(log.times[-1]), int(numbers[-1])
        yield replace(log, group_starts=starts, group_names=session_names(log.group_names.gather(owners), numbers))


def _in_periods(log: EventLog, period: int) -> EventLog:
    firsts, names = periods_of(log.times, log.clock, period)
    starts = _cut_at(log, firsts)
    periods = names.gather(np.searchsorted(firsts, starts[:-1], side="right") - 1)
    groups = log.group_names.gather(log.groups_of(starts[:-1]))
    return replace(log, group_starts=starts, group_names=part_names(groups, periods))


def _cut_at(log: EventLog, positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """The starts of the log's groups once others begin at these positions."""
    begins = np.zeros(len(log) + 1, bool)
    begins[log.group_starts], begins[positions] = True, True
    return np.flatnonzero(begins)


def _in_positions(pieces: Iterable[EventLog]) -> Iterator[EventLog]:
    group, last_position = None, 0
    for log in pieces:
        positions = np.arange(1, len(log) + 1) - np.repeat(log.group_starts[:-1], np.diff(log.group_starts))
        if group is not None and log.group_names[0] == group:
            positions[: log.group_starts[1]] += last_position
        group, last_position = log.group_names[-1], int(positions[-1])
        yield replace(log, times=positions, ends=None, clock=Clock(), start=None, end=None, span=None)


def by_group_name(log: EventLog) -> EventLog:
    """The log with its groups in the order of their names, as they are unless they have been cut into parts."""
    if log.group_names.is_sorted():
        return log
    order = log.group_names.arg_sort().to_numpy()
    lengths = np.diff(log.group_starts)[order]
    starts = np.append(0, np.cumsum(lengths))
    events = np.arange(len(log)) + np.repeat(log.group_starts[order] - starts[:-1], lengths)
    names = log.group_names.gather(order)
    return replace(log, **log.columns_at(events), group_starts=starts, group_names=names, kept=None)
