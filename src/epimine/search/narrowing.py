"""Cutting a log down: to the events that an answer can use, or to a sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epimine.counting.neighbourhoods import mark_near
from epimine.counting.scope import Scope
from epimine.counting.timeline import build_timeline
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Flags, Ints, Longs, unsigned
from epimine.runtime.jit import kernel
from epimine.search.query import Query

_WORTH_SAMPLING, _ONE_IN, _STRETCHES = 100_000, 16, 8
_WORTH_DROPPING = 0.05  # of the events, for a copy of the log without them


class Need(NamedTuple):
    """A type that every episode has, and on which sides of it the other events may lie."""

    code: int
    before: bool
    later: bool


def narrowed(log: SortedEvents, scope: Scope, query: Query, least_support: int, threads: int) -> SortedEvents:
    """The log without excluded types, events far from a type that is needed, and rare types if they may be many.

    Episodes that meet the query keep their supports.
    """
    fewest_events = 1 if scope.measure.rare_types_may_follow else -(-least_support // scope.most_per_event)
    most_dropped = (fewest_events - 1) * len(log.type_names)
    if most_dropped > _WORTH_DROPPING * len(log) or query.exclude:
        counts = np.zeros(len(log.type_names), np.int64)
        _count_types(log.types, counts)
        useful = counts >= min(fewest_events, len(log) + 1)
        excluded = [log.type_codes[name] for name in query.exclude if name in log.type_codes]
        useful[excluded] = False
        # The serial search passes over a few rare events at no cost. Other searches and --keep may gain from any.
        is_serial = query.kind == "serial" and not query.simultaneous and query.keep == "all"
        if excluded or counts[~useful].sum() > _WORTH_DROPPING * len(log) * is_serial:
            log = with_types(log, useful, int(counts[useful].sum()))
    return near_needed(log, scope, needs_of(query, log.type_names), threads)


def with_types(log: SortedEvents, is_kept: Flags, events: int) -> SortedEvents:
    """The times and types of the `events` whose types are kept."""
    times, types, starts = np.empty(events + 1, np.int64), np.empty(events + 1, np.int32), log.group_starts.copy()
    _copy_kept(log.times, log.types, is_kept, times, types, starts)
    return log.with_events(times[:events], types[:events], starts)


@kernel
def _count_types(types: Ints, counts: Longs) -> None:
    for code in types:
        counts[unsigned(code)] += 1


@kernel
def _copy_kept(times: Longs, types: Ints, is_kept: Flags, new_times: Longs, new_types: Ints, starts: Longs) -> None:
    """The new arrays need room for one more. `starts` are moved with their events."""
    first, place = unsigned(0), unsigned(0)
    for group in range(1, len(starts)):
        for event in range(first, unsigned(starts[group])):
            new_times[place], new_types[place] = times[event], types[event]
            place += unsigned(is_kept[unsigned(types[event])])
        first, starts[group] = unsigned(starts[group]), place


def needs_of(query: Query, type_names: Sequence[str]) -> tuple[Need, ...]:
    def need(name: str) -> Need:
        starts, ends = name == query.starts_with, name == query.ends_with
        return Need(type_names.index(name), before=ends or not starts, later=starts or not ends)

    return tuple(map(need, query.needed))


def near_needed(log: SortedEvents, scope: Scope, needs: Sequence[Need], threads: int) -> SortedEvents:
    if not needs:
        return log
    line, kept = build_timeline(log, Scope(scope.window), threads), np.ones(len(log), np.bool_)
    for need in needs:
        near = np.zeros(len(log), np.bool_)
        mark_near(line, *need, near)
        kept &= near
    return log.where(kept)


def sample_of(log: SortedEvents, scope: Scope) -> SortedEvents | None:
    """Stretches from all over a log, or whole groups if they are many. None if that would save little."""
    if len(log) < _WORTH_SAMPLING or (scope.measure.once_per_group and log.group_count < _STRETCHES * _ONE_IN):
        return None
    if scope.measure.once_per_group or log.group_count > 4 * _STRETCHES * _ONE_IN:
        return log.where(log.group_numbers() % _ONE_IN == 0)
    stride, kept = len(log) // _STRETCHES, np.zeros(len(log), np.bool_)
    length = stride // _ONE_IN

    def pause_from(position: int) -> int:
        """A cut through a burst would cost long episodes more than short ones. Between groups, time may run back."""
        return position + 1 + int(np.diff(log.times[position : position + length]).view(np.uint64).argmax())

    for position in range(0, _STRETCHES * stride, stride):
        first = pause_from(position)
        kept[first : pause_from(first + length // 2)] = True
    return log.where(kept)
