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
_JOINER = "\ufdd0"  # between a type and its group; no valid name holds it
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
        self._pairs, self._recent, self._crowd = Names(), np.zeros(0, _RECENT), _PAIRS_REMEMBERED
        self._step = math.gcd(*(time for _, _, time in latest))  # the tick of `_recent`, in billionths; 0 for any
        if latest:
            types, groups, times = zip(*latest, strict=True)
            keys = self._keys_of(pl.Series(types), pl.Series(groups))
            self._note(keys, np.array([time // (self._step or 1) for time in times], np.int64))

    @property
    def latest(self) -> list[tuple[str, str, int]]:
        """Rows of a type, a group and a time in billionths, from which a new debouncer goes on."""
        rows = []
        for pair, (latest, last, is_known) in zip(self._pairs.names, self._recent.tolist(), strict=False):
            kind, _, group = pair.partition(_JOINER)
            if is_known:
                rows += [(kind, group, time * self._step) for time in dict.fromkeys([latest, last])]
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

    def _judge(self, keys: NDArray[np.int32], times: NDArray[np.int64], clock: Clock) -> Verdict:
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

    def _remember(self, keys: NDArray[np.int32], times: NDArray[np.int64], clock: Clock) -> None:
        self._note(keys, times)
        if len(self._pairs) > self._crowd:
            recent = self._recent[: len(self._pairs)]
            wanted = recent["last"] > int(times[-1]) - self._gap_in_ticks(clock)
            self._pairs.keep(wanted)
            self._recent, self._crowd = recent[wanted], max(_PAIRS_REMEMBERED, 2 * len(self._pairs))

    def _note(self, keys: NDArray[np.int32], times: NDArray[np.int64]) -> None:
        recent = self._recent
        recent["latest"][keys[~recent["is_known"][keys]]] = np.iinfo(np.int64).min
        np.maximum.at(recent["latest"], keys, times)
        recent["last"][keys], recent["is_known"][keys] = times, True

    def _keys_of(self, types: pl.Series, groups: pl.Series | None) -> NDArray[np.int32]:
        keys = self._pairs.encode(types + _JOINER if groups is None else types + _JOINER + groups)
        if (missing := len(self._pairs) - len(self._recent)) > 0:
            self._recent = np.concatenate([self._recent, np.zeros(missing + len(self._recent) // 2, _RECENT)])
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
