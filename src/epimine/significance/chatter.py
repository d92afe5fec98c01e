"""Chatter: types that repeat within a window far more readily than they do just after it."""

import math

import numpy as np
import polars as pl

from epimine.log.eventlog import EventLog
from epimine.results.inspection import suggest_windows
from epimine.significance.discovery import FALSE_ALARM_RATE
from epimine.significance.group_times import GroupTimes
from epimine.significance.probability import surprises_of

_LATER_WINDOWS = 3
_LEAST_RATIO = 2


def chatter_window(log: EventLog) -> int:
    """The window for a user who gives none: the shortest that `inspect` suggests, which typically holds two events."""
    return next(iter(suggest_windows(log)), 1)


def chatter_table(log: EventLog, window: int | None) -> pl.DataFrame:
    """A row for each type that chatters, with the most repeats first.

    A repeat follows an event of its type and group by less than the window. `gap` is the repeats' median delay.
    """
    codes, events, repeats, gaps = _chatter(GroupTimes(log, window)) if len(log) else np.empty((4, 0), np.int64)
    return pl.DataFrame(
        {
            "type": pl.Series(log.type_names, dtype=pl.String).gather(codes),
            "events": events,
            "repeats": repeats,
            "share": repeats / events,
            "gap": log.clock.durations(pl.Series(gaps, dtype=pl.Float64)),
        }
    ).sort("repeats", "type", descending=[True, False])


def _chatter(times: GroupTimes) -> tuple[np.ndarray, ...]:
    events, window, types = times.by_type, times.window, len(times.log.type_names)
    codes, ages = times.log.types[events], times.ages[events]
    # After each event its type is awaited until it comes again, or the group ends.
    comes = np.append(~times.stream_starts(events)[1:], False)
    waits = np.where(comes, np.roll(ages, -1), times.spans[times.groups[events]] - 1) - ages
    is_repeat = comes & (waits < window)
    soon = np.bincount(codes[is_repeat], minlength=types)
    later = np.bincount(codes[comes & ~is_repeat & (waits < (_LATER_WINDOWS + 1) * window)], minlength=types)
    awaited_soon = np.bincount(codes, np.minimum(waits + 1, window), types)
    awaited_later = np.bincount(codes, np.clip(waits + 1 - window, 0, _LATER_WINDOWS * window), types)

    surprises = surprises_of(soon, soon + later, (awaited_soon + 1) / (awaited_soon + awaited_later + 1))
    chatters = surprises >= math.log10(types / FALSE_ALARM_RATE)
    chatters &= soon * awaited_later >= _LEAST_RATIO * later * awaited_soon
    is_repeat &= chatters[codes]
    delays = pl.DataFrame({"code": codes[is_repeat], "wait": waits[is_repeat]})
    gaps = delays.group_by("code").agg(pl.col("wait").median()).sort("code")["wait"].to_numpy()
    return np.flatnonzero(chatters), np.diff(times.type_starts)[chatters], soon[chatters], gaps
