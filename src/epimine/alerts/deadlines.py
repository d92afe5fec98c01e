"""Deadlines as places among a log's events, so that they are muted and scored as any other alert is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epimine.counting.log_counter import LogCounter
from epimine.episodes import Episode
from epimine.runtime.arrays import Flags, Ints, Longs, later_by
from epimine.runtime.jit import kernel

_NO_TYPE = -1


class Deadlines:
    """`log` is the counter's, with an event of no type for every deadline of the rules that end with an absence."""

    def __init__(self, counter: LogCounter, rules: Sequence[Episode]) -> None:
        self.log = log = counter.log
        self._inserted: Longs = np.empty(0, np.int64)  # for each deadline, in order, the position of the next event
        self._places: dict[Episode, Longs] = {}
        if not (rules := [rule for rule in rules if rule.ends_with_absence]):
            return
        groups, times, positions = log.group_numbers(), [], []
        for rule, (_, lasts) in zip(rules, counter.occurrences(rules), strict=True):
            times.append(later_by(log.times[lasts], counter.scope.absence_lengths(rule)[1] or 0))
            positions.append(lasts + 1)
            _move_past(log.times, groups, times[-1], positions[-1])
        all_times, all_positions = np.concatenate(times), np.concatenate(positions)
        order = np.lexsort([all_times, all_positions])
        self._inserted = inserted = all_positions[order]
        places = np.split(all_positions + np.argsort(order), np.cumsum(list(map(len, times)))[:-1])
        self._places = dict(zip(rules, places, strict=True))
        self.log = replace(
            log.regrouped(slice(None), log.group_starts),
            times=np.insert(log.times, inserted, all_times[order]),
            types=np.insert(log.types, inserted, _NO_TYPE),
            group_starts=self._moved(log.group_starts),
        )

    def widened(self, flags: Flags) -> Flags:
        """Flags of the counter's events, for those of `log`."""
        return np.insert(flags, self._inserted, False) if len(self._inserted) else flags

    def alert_places(self, rule: Episode, lasts: Longs) -> Longs:
        """Where in `log` a rule alerts, given the last events of its occurrences."""
        return self._places[rule].copy() if rule.ends_with_absence else self._moved(lasts)

    def events_at(self, places: Longs) -> Longs:
        return places - np.searchsorted(self._inserted + np.arange(len(self._inserted)), places, side="right")

    def _moved(self, events: Longs) -> Longs:
        return events + np.searchsorted(self._inserted, events, side="right") if len(self._inserted) else events


@kernel
def _move_past(times: Longs, groups: Ints, deadlines: Longs, positions: Longs) -> None:
    """Move each position, which follows an event of the deadline's group, past that group's events up to it."""
    position = 0
    for index in range(len(positions)):
        group, position = groups[positions[index] - 1], max(position, positions[index])
        while position < len(times) and groups[position] == group and times[position] <= deadlines[index]:
            position += 1
        positions[index] = position
