"""One target in a log in memory: its incidents, and the alerts that any episode would have raised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.alerts.deadlines import Deadlines
from epimine.alerts.incidents import NEVER, lasts_until, may_alert
from epimine.automata.layout import elapsed
from epimine.counting.log_counter import LogCounter
from epimine.episodes import Episode
from epimine.runtime.arrays import Flags, Ints, Longs, spread
from epimine.runtime.jit import kernel


@dataclass(frozen=True)
class Timing:
    """In ticks. An incident is foretold by an alert from `min_lead` to `horizon` before it."""

    horizon: int
    quiet: int
    min_lead: int


class _Outlook(NamedTuple):
    """For each event, what lies behind and ahead of it in its group."""

    times: Longs
    groups: Ints
    last_target: Longs  # the time of the latest target event, itself included
    soonest: Ints  # an alert here foretells the incidents numbered from `soonest` up to, but not including, `beyond`
    beyond: Ints


class History:
    """Scores cover the incidents from `first` to `last`, and the alerts whose whole horizon lies between the two.

    Events before `first` still start occurrences and incidents, and mute rules, as they would have done live.
    An alert or incident is a position in `log`. Besides the events, that has the deadlines of the `given` rules, each
    at the end of its tick.
    """

    def __init__(
        self,
        counter: LogCounter,
        is_target: Flags,
        timing: Timing,
        first: int,
        last: int,
        given: Sequence[Episode] = (),
    ) -> None:
        self._deadlines = Deadlines(counter, given)
        self.counter, self.log = counter, self._deadlines.log
        self.is_target = is_target = self._deadlines.widened(is_target)
        self.timing, self.first, self.last = timing, first, last
        log, count = self.log, len(self.log)
        groups = log.group_numbers()
        self._outlook = _Outlook(log.times, groups, np.empty(count, np.int64), *np.empty((2, count), np.int32))
        self._quiet, self._horizon, min_lead = (
            np.uint64(min(length, 2**64 - 1)) for length in (timing.quiet, timing.horizon, timing.min_lead)
        )
        incidents = np.empty(np.count_nonzero(is_target), np.int64)
        found = _fill_outlook(self._outlook, is_target, self._quiet, min_lead, self._horizon, incidents)
        self._all_incidents = incidents[:found]
        self._is_scored = log.times[self._all_incidents] >= first
        self.incidents = self._all_incidents[self._is_scored]

    def alerts_of(self, episodes: Sequence[Episode]) -> Iterator[Longs]:
        """The scored alerts of each episode. Episodes that share a prefix are best given in a row."""
        for episode, (_, lasts) in zip(episodes, self.counter.occurrences(episodes), strict=True):
            ends = self._deadlines.alert_places(episode, lasts)
            alerts = ends[: _keep_alerts(self._outlook, ends, self._quiet, self._horizon)]
            times = self.log.times[alerts]
            yield alerts[(times >= self.first) & (times <= self.last - self.timing.horizon)]

    def events_at(self, places: Longs) -> Longs:
        """The counter's position of the event at each place or, for a deadline, of the last one before it."""
        return self._deadlines.events_at(places)

    def are_hits(self, alerts: Longs) -> Flags:
        return self._outlook.beyond[alerts] > self._outlook.soonest[alerts]

    def foretold(self, alerts: Longs) -> tuple[Longs, Longs]:
        """The incidents that scored alerts, in the log's order, foretell; and the earliest alert of each."""
        beyond = self._outlook.beyond[alerts]
        soonest = np.maximum(self._outlook.soonest[alerts], np.append(0, beyond[:-1]))
        owners, incidents = spread(soonest, np.maximum(beyond, soonest))
        return self._all_incidents[incidents], alerts[owners]

    def always_warning(self) -> tuple[float, float, int]:
        """Of the scored ticks outside incidents, how many there are and how many an incident follows in time; and
        how many incidents some scored tick precedes in time. A group's ticks count from its first event.
        """
        log, timing, groups = self.log, self.timing, self._outlook.groups

        def offsets(events: Longs) -> np.ndarray:
            return log.times[events].astype(np.float64) - self.first

        opens, closes = np.maximum(offsets(log.group_starts[:-1]), 0), float(self.last - self.first - timing.horizon)

        def stretches(events: Longs, low: int, high: int) -> pl.DataFrame:
            lows = np.maximum(offsets(events) + float(low), opens[groups[events]])
            highs = np.minimum(offsets(events) + float(high), closes) + 1
            return pl.DataFrame({"group": groups[events], "low": lows, "high": highs}).filter(lows < highs)

        inside = stretches(np.flatnonzero(self.is_target), 0, timing.quiet)
        ahead = stretches(self.incidents, -timing.horizon, -max(timing.min_lead, 1))
        busy = _length_of_union(inside)
        ticks = float(np.maximum(closes + 1 - opens, 0).sum())
        return ticks - busy, _length_of_union(pl.concat([inside, ahead])) - busy, ahead.height


def _length_of_union(stretches: pl.DataFrame) -> float:
    covered_to = pl.col("high").cum_max().shift().over("group")
    added = (pl.col("high") - pl.max_horizontal("low", covered_to)).clip(lower_bound=0)
    return float(stretches.sort("group", "low").select(added.sum()).item())


@kernel
def _fill_outlook(
    outlook: _Outlook, is_target: Flags, quiet: np.uint64, min_lead: np.uint64, horizon: np.uint64, incidents: Longs
) -> int:
    """Fill the outlook and `incidents`, and return how many of those there are."""
    times, groups = outlook.times, outlook.groups
    count, last_target = 0, NEVER
    for event in range(len(times)):
        if event and groups[event] != groups[event - 1]:
            last_target = NEVER
        if is_target[event]:
            if not lasts_until(last_target, quiet, times[event]):
                incidents[count] = event
                count += 1
            last_target = times[event]
        outlook.last_target[event] = last_target
    soonest = beyond = 0
    for event in range(len(times)):
        while soonest < count and groups[incidents[soonest]] <= groups[event]:
            if incidents[soonest] > event and elapsed(times[event], times[incidents[soonest]]) >= min_lead:
                break
            soonest += 1
        while beyond < count and groups[incidents[beyond]] <= groups[event]:
            if incidents[beyond] > event and elapsed(times[event], times[incidents[beyond]]) > horizon:
                break
            beyond += 1
        outlook.soonest[event], outlook.beyond[event] = soonest, beyond
    return count


@kernel
def _keep_alerts(outlook: _Outlook, ends: Longs, quiet: np.uint64, horizon: np.uint64) -> int:
    """Move the alerts among the last events of a rule's occurrences to the front, and return how many they are."""
    count = 0
    for event in ends:
        is_first = count == 0 or outlook.groups[ends[count - 1]] != outlook.groups[event]
        last_alert = NEVER if is_first else outlook.times[ends[count - 1]]
        if may_alert(outlook.times[event], outlook.last_target[event], quiet, last_alert, horizon):
            ends[count] = event
            count += 1
    return count
