"""`--debounce`: which events follow one of their type and group too closely, in a whole log or as they arrive."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.batch import EventBatch, refine
from epimine.log.build import stable_order
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.log.names import Names

Flags = NDArray[np.bool_]

# Past this many pairs of type and group, those that have been quiet for long enough are forgotten.
_PAIRS_REMEMBERED = 100_000
# Every tick is a whole number of billionths, so times in this unit compare across batches and runs.
_BILLION = 10**9
_TYPE_BITS = 31  # a pair is its group's code, followed by its type's
# What is known of a pair. Its last row has its latest time too, unless that row came late.
_RECENT = np.dtype([("latest", "i8"), ("last", "i8"), ("is_known", "?")], align=True)


def chatter(
    times: NDArray[np.int64], keys: NDArray[np.integer], group_starts: NDArray[np.int64] | None, gap: int
) -> Flags:
    """Which events follow the one before them, of their key and group, by less than `gap` ticks."""
    order = stable_order(keys)
    ordered_keys = keys.take(order)
    close = (ordered_keys[1:] == ordered_keys[:-1]) & (np.diff(times.take(order)).view(np.uint64) < min(gap, 2**64 - 1))
    earlier, later = order[:-1][close], order[1:][close]
    if group_starts is not None:
        group_of = np.repeat(np.arange(len(group_starts) - 1, dtype=np.int32), np.diff(group_starts))
        later = later[group_of[earlier] == group_of[later]]
    follows = np.zeros(len(times), bool)
    follows[later] = True
    return follows


def debounced(log: EventLog, gap: int) -> EventLog:
    """The log without its chatter. `gap` is in ticks."""
    return log.take(~chatter(log.times, log.types, log.group_starts, gap)) if gap else log


class Verdict(NamedTuple):
    is_chatter: Flags
    is_late: Flags  # earlier than some event of its type and group before it
    steps_back: Flags  # earlier than the last of those


class Debouncer:
    """Finds the chatter in batches, by the recent times of each type and group.

    Judging changes nothing. The caller passes to `remember` the events that it has dealt with, kept or not, so that
    `latest` matches its own state even if it stops in the middle of a batch.
    """

    def __init__(self, gap: Duration, latest: Sequence[Sequence[Any]] = ()) -> None:
        self._gap = gap
        self._types, self._groups = Names(), Names()
        self._pairs, self._recent = np.zeros(0, np.int64), np.zeros(0, _RECENT)  # aligned, and sorted by pair
        self._crowd = _PAIRS_REMEMBERED
        self._step = math.gcd(*(time for _, _, time in latest))  # the tick of `_recent`, in billionths; 0 for any
        if latest:
            types, groups, times = zip(*latest, strict=True)
            keys = self._keys_of(pl.Series(types), pl.Series(groups))
            self._note(keys, np.array([time // (self._step or 1) for time in times], np.int64))

    @property
    def latest(self) -> list[tuple[str, str, int]]:
        """Rows of a type, a group and a time in billionths, from which a new debouncer goes on."""
        rows, types, groups = [], self._types.names, self._groups.names
        for pair, (latest, last, is_known) in zip(self._pairs.tolist(), self._recent.tolist(), strict=True):
            group, kind = divmod(pair, 1 << _TYPE_BITS)
            if is_known:
                rows += [(types[kind], groups[group], time * self._step) for time in dict.fromkeys([latest, last])]
        return rows

    def judge(self, batch: EventBatch) -> Verdict:
        """An event is chatter if it closely follows either the latest time of its pair or the pair's last row.

        So neither a late row nor a stray time in the future hides the chatter after it.
        """
        return self._judge(self._keys_of(batch.types, batch.groups), self._times_of(batch), batch.clock)

    def remember(self, batch: EventBatch) -> None:
        if len(batch):
            self._remember(self._keys_of(batch.types, batch.groups), self._times_of(batch), batch.clock)

    def take(self, batch: EventBatch) -> Verdict:
        """Judge a batch that is not empty, and remember all of it."""
        coded = self._keys_of(batch.types, batch.groups), self._times_of(batch), batch.clock
        verdict = self._judge(*coded)
        self._remember(*coded)
        return verdict

    def _judge(self, keys: NDArray[np.int64], times: NDArray[np.int64], clock: Clock) -> Verdict:
        known = np.flatnonzero(np.bincount(keys)) if 8 * len(keys) > len(self._recent) else np.unique(keys)
        known = known[self._recent["is_known"][known]]
        recent, gap = self._recent[known], self._gap_in_ticks(clock)
        keys, times = np.concatenate([known, known, keys]), np.concatenate([recent["latest"], recent["last"], times])
        is_chatter, new = chatter(times, keys, None, gap), 2 * len(known)
        is_late = steps_back = np.zeros(len(keys), bool)
        if (times[new + 1 :] < times[new:-1]).any() or (recent["latest"] > times[new : new + 1]).any():
            time = pl.col("time")
            table = pl.DataFrame({"key": keys, "time": times})
            earlier = (time < time.cum_max()).alias("late"), (time < time.shift()).fill_null(False)
            is_late, steps_back = (each.to_numpy() for each in table.select(each.over("key") for each in earlier))
            if is_late.any():
                is_chatter[~is_late] |= chatter(times[~is_late], keys[~is_late], None, gap)
        return Verdict(is_chatter[new:], is_late[new:], steps_back[new:])

    def _remember(self, keys: NDArray[np.int64], times: NDArray[np.int64], clock: Clock) -> None:
        self._note(keys, times)
        if len(self._pairs) > self._crowd:
            self._keep(self._recent["last"] > int(times[-1]) - self._gap_in_ticks(clock))
            self._crowd = max(_PAIRS_REMEMBERED, 2 * len(self._pairs))

    def _keep(self, wanted: Flags) -> None:
        """Forget the other pairs, and the names that only they have."""
        groups, types = (
            names.keep(np.bincount(codes, minlength=len(names)) > 0)[codes].astype(np.int64)
            for names, codes in zip(
                (self._groups, self._types), divmod(self._pairs[wanted], 1 << _TYPE_BITS), strict=True
            )
        )
        self._pairs, self._recent = groups << _TYPE_BITS | types, self._recent[wanted]

    def _note(self, keys: NDArray[np.int64], times: NDArray[np.int64]) -> None:
        recent = self._recent
        recent["latest"][keys[~recent["is_known"][keys]]] = np.iinfo(np.int64).min
        np.maximum.at(recent["latest"], keys, times)
        recent["last"][keys], recent["is_known"][keys] = times, True

    def _keys_of(self, types: pl.Series, groups: pl.Series | None) -> NDArray[np.int64]:
        """The place of each event's pair in `_recent`, which holds until more pairs are added."""
        members = self._groups.code("") if groups is None else self._groups.encode(groups)
        pairs = np.left_shift(members, _TYPE_BITS, dtype=np.int64) | self._types.encode(types)
        order = stable_order(pairs)
        pairs = pairs.take(order)
        firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
        distinct = pairs[firsts]
        places = np.searchsorted(self._pairs, distinct)
        is_new = places == np.searchsorted(self._pairs, distinct, side="right")
        if is_new.any():
            self._pairs = np.insert(self._pairs, places[is_new], distinct[is_new])
            self._recent = np.insert(self._recent, places[is_new], np.zeros(1, _RECENT))
            places += np.cumsum(is_new) - is_new
        keys = np.empty(len(pairs), np.int64)
        keys[order] = np.repeat(places, np.diff(firsts, append=len(pairs)))
        return keys

    def _times_of(self, batch: EventBatch) -> NDArray[np.int64]:
        """In a tick that holds both the batch's times and those that are remembered."""
        assert batch.times is not None
        step = math.gcd(self._step, int(batch.clock.tick * _BILLION))
        finer = Clock(Fraction(step, _BILLION))
        if self._step not in (0, step):
            for name in ("latest", "last"):
                self._recent[name] = refine(self._recent[name], Clock(Fraction(self._step, _BILLION)), finer)
        self._step = step
        return refine(batch.times, batch.clock, finer)

    def _gap_in_ticks(self, clock: Clock) -> int:
        return math.ceil(clock.length(self._gap, "--debounce") * _BILLION / self._step)
