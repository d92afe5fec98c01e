"""The second pass: runs become partitions, consecutive stretches of the log in the order of group and time.

A cut falls between groups where it can. One that falls inside a group lies between two ticks, and the partition
before it also holds the next window of that group, its *overlap*. So every occurrence lies whole in the partition
that owns its start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from epimine.counting.scope import exact_sum
from epimine.errors import EpimineError
from epimine.log.build import count_instants, with_ties
from epimine.log.clock import Clock
from epimine.log.debounce import debounced
from epimine.log.eventlog import EventLog
from epimine.log.events import SortedEvents
from epimine.log.options import Ties
from epimine.partitions.merging import events_between
from epimine.partitions.runs import Key, SortedLog, sample_spacing
from epimine.partitions.spill import Spilled
from epimine.partitions.workers import Workers
from epimine.runtime.messages import warn

Bounds = tuple[Key | None, Key | None]  # the first key and the one past the last; None where there is no limit

_BEFORE_ALL, _AFTER_ALL = -(2**64), 2**64
# A partition with its overlap may be this many times the usual size, or this many events.
_MOST_GROWTH, _ALWAYS_FITS = 1.6, 100_000


@dataclass(frozen=True)
class Partition:
    arrays: Spilled
    types: int
    ties: Ties
    owned: int  # the events before the overlap; the other fields are about these
    instants: int
    has_overlap: bool
    groups: int
    first_group: str
    last_group: str
    first_time: int  # of its first group
    last_time: int  # of its last group
    first_total: int  # of the first time of each group
    last_total: int
    earliest: int
    latest: int
    goes_on: bool = False  # whether its last group is the next partition's first
    went_on: bool = False  # whether its first group is the previous partition's last
    known: Spilled | None = None  # the `nodes` of a search's graph that were found here, and their `supports`

    def load(self, first: int = 0) -> SortedEvents:
        """Its events from a position on. Tasks count by codes, so the names of the types are left out."""
        arrays = self.arrays.read()
        starts = np.append(0, arrays["group_starts"][arrays["group_starts"] > first] - first)
        return SortedEvents(arrays["times"][first:], arrays["types"][first:], starts, [""] * self.types, ties=self.ties)


def rejoined(partitions: Sequence[Partition]) -> SortedEvents:
    """The events of all partitions as one log, without the names of the types."""
    logs = [partition.load().take(slice(partition.owned)) for partition in partitions]
    starts, events = [], 0
    for partition, log in zip(partitions, logs, strict=True):
        starts.append(log.group_starts[int(partition.went_on) : -1] + events)
        events += len(log)
    times, types = np.concatenate([log.times for log in logs]), np.concatenate([log.types for log in logs])
    return replace(logs[0], times=times, types=types, group_starts=np.concatenate([*starts, [events]]))


def cut(log: SortedLog, window: int | None, folder: str, events: int, workers: Workers) -> list[Partition]:
    """Partitions of about `events` events. The runs are used up."""
    gather = partial(_gather, replace(log, samples=log.samples.clear(), account=None), window, folder)
    bounds = bounds_of_pieces(log, events, window, workers)
    partitions = [partition for partition in workers.map(gather, bounds, "Sorting partitions") if partition]
    for run in log.runs:
        run.arrays.remove()
    if log.account is not None:
        kept, instants = sum(each.owned for each in partitions), sum(each.instants for each in partitions)
        offered = log.account.counts.events if log.repeats is None else kept + log.repeats
        is_debounced = Clock(blank=True).length(log.account.options.debounce or 0, "--debounce") > 0
        for text in log.account.tie_notes(offered, kept, instants, is_debounced):
            warn(text)
    for index in range(1, len(partitions)):
        if partitions[index - 1].last_group == partitions[index].first_group:
            partitions[index - 1] = replace(partitions[index - 1], goes_on=True)
            partitions[index] = replace(partitions[index], went_on=True)
    return partitions


def bounds_of_pieces(
    log: SortedLog, events: int, window: int | None = 0, workers: Workers | None = None
) -> list[Bounds]:
    """Of pieces of about so many events, which fit in memory with a window more, and keep `workers` evenly busy."""
    spacing = sample_spacing(events)
    step, keys = events // spacing, log.samples.rows()
    most = max(int(_MOST_GROWTH * step), _ALWAYS_FITS // spacing)
    step = workers.even_share(len(keys), step) if workers and len(keys) > step else step
    cuts: list[Key] = []
    for place in range(step, len(keys), step):
        group, time = keys[place]
        key = (group, time if keys[place - 1 - step // 8][0] == group else _BEFORE_ALL)
        if window != 0 and place - step + most < len(keys) and keys[place - step + most] < _overlap_end(key, window):
            raise EpimineError(
                "One window of the log holds more events than a partition may. Shorten --window, or raise --memory."
            )
        if not cuts or key > cuts[-1]:
            cuts.append(key)
    return list(zip([None, *cuts], [*cuts, None], strict=True))


def _overlap_end(key: Key, window: int | None) -> Key:
    group, time = key
    return key if time == _BEFORE_ALL else (group, _AFTER_ALL if window is None else time + window)


def _gather(log: SortedLog, window: int | None, folder: str, bounds: Bounds) -> Partition | None:
    first, stop = bounds
    # --debounce judges the first events by those just before them.
    wide_first, wide_stop = first and (first[0], first[1] - log.debounce), stop and _overlap_end(stop, window)
    part = debounced(with_ties(events_between(log, wide_first, wide_stop), log.ties), log.debounce)
    low, high = position_of(part, first), len(part) if stop is None else position_of(part, stop)
    if low == high:
        return None
    # A cut at a group's first tick leaves none of that group here, so there is nothing to overlap.
    end = high if high in part.group_starts else len(part)
    starts, times = np.unique(part.group_starts.clip(low, end) - low), part.times[low:end]
    owned = np.unique(starts.clip(0, high - low))
    firsts, lasts = times[owned[:-1]], times[owned[1:] - 1]
    first_group, last_group = part.group_names.gather(part.groups_of(np.array([low, high - 1])))
    return Partition(
        arrays=Spilled.write(folder, times=times, types=part.types[low:end], group_starts=starts),
        types=len(log.type_names),
        ties=log.ties,
        owned=high - low,
        instants=count_instants(times[: high - low], owned) if log.ties == "unordered" else high - low,
        has_overlap=high < end,
        groups=len(firsts),
        first_group=first_group,
        last_group=last_group,
        first_time=int(firsts[0]),
        last_time=int(lasts[-1]),
        first_total=exact_sum(firsts),
        last_total=exact_sum(lasts),
        earliest=int(firsts.min()),
        latest=int(lasts.max()),
    )


def position_of(log: EventLog, key: Key | None) -> int:
    """That of the first event from a key on."""
    if key is None or not len(log):
        return 0
    group = int(log.group_names.search_sorted(key[0], side="left"))
    first = int(log.group_starts[group])
    if group == log.group_count or log.group_names[group] != key[0] or key[1] == _BEFORE_ALL:
        return first
    return first + int(np.searchsorted(log.times[first : log.group_starts[group + 1]], key[1]))
