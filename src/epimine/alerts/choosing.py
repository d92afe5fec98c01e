"""Choosing rules on the earlier part of a log, in a way that resists overfitting.

Among thousands of candidates some look perfect by luck, or because one storm held them all. So a rule is judged
without the tenth of the time in which it did best, and by the low end of an interval that widens with the number of
episodes of its size. Each further rule is judged only by the incidents that the rules before it miss.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import NormalDist

import numpy as np

from epimine.alerts.candidates import FEWEST_INCIDENTS, recurring, run_ups_of
from epimine.alerts.history import History
from epimine.alerts.scores import Score, f1, wilson
from epimine.episodes import Episode, Shape, event
from epimine.runtime.arrays import Flags, Longs
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_PERIODS = 10
_FALSE_DISCOVERY = 0.05
_TYPES_FOR_PAIRS = 1_000
_TYPES_FOR_MORE = 25
_PIECES_PER_THREAD = 8
_EVENTS_WORTH_THREADS = 100_000  # on fewer, the threads only wait for each other in Python


@dataclass(frozen=True)
class ChosenRules:
    rules: list[Episode]  # best first
    best_single: Episode | None
    tried: int


@dataclass(frozen=True)
class _RuleRecord:
    """What a candidate did."""

    episode: Episode
    false_alerts: Longs  # in each period
    caught: Longs  # incidents
    periods: Longs  # of the alerts that caught them
    mean_lead: float


def choose(history: History, top: int, max_size: int, threads: int) -> ChosenRules:
    """At most `top` rules of at most `max_size` events. It sees nothing but `history`."""
    run_ups, window = run_ups_of(history), history.counter.scope.window
    names = [history.log.type_names[code] for code in np.unique(run_ups.types)]
    if not names:
        return ChosenRules([], None, 0)
    selector = _Selector(history, len(names), threads)
    selector.try_out([event(name) for name in names])
    best_single = selector.highest_f1()
    for sizes, most_types in (((2, min(2, max_size)), _TYPES_FOR_PAIRS), ((3, max_size), _TYPES_FOR_MORE)):
        if sizes[0] <= sizes[1]:
            promising = list(dict.fromkeys(name for record in selector.ranking() for name in record.episode.types))
            types = list(dict.fromkeys([*promising, *names]))[:most_types]
            selector.try_out(recurring(run_ups, window, types, sizes, threads))
    rules = selector.pick(top)
    return ChosenRules(rules, rules[0] if rules and rules[0].size == 1 else best_single, selector.tried)


class _Selector:
    """Scores candidates on a history, and picks rules among them."""

    def __init__(self, history: History, type_count: int, threads: int) -> None:
        self._threads = threads if len(history.log) > _EVENTS_WORTH_THREADS else 1
        self._history, self._type_count = history, type_count
        self._chance = Score.of_always_warning(history).precision or 0
        self._records: list[_RuleRecord] = []
        self.tried = 0

    def try_out(self, episodes: Sequence[Episode]) -> None:
        self.tried += len(episodes)
        step = len(episodes) // (_PIECES_PER_THREAD * self._threads) + 1
        pieces = [episodes[first : first + step] for first in range(0, len(episodes), step)]
        with progress("Trying rules", len(pieces)) as shown:
            self._records += chain(*run_all(self._records_of, pieces, self._threads, shown.advance))

    def _records_of(self, episodes: Sequence[Episode]) -> list[_RuleRecord]:
        history, times, records = self._history, self._history.log.times, []
        for episode, alerts in zip(episodes, history.alerts_of(episodes), strict=True):
            are_hits = history.are_hits(alerts)
            if np.count_nonzero(are_hits) >= (1 if episode.size == 1 else FEWEST_INCIDENTS):
                caught, earliest = history.foretold(alerts[are_hits])
                false_alerts = np.bincount(self._periods_of(alerts[~are_hits]), minlength=_PERIODS)
                lead = float(np.mean(times[caught] - times[earliest]))
                records.append(_RuleRecord(episode, false_alerts, caught, self._periods_of(earliest), lead))
        return records

    def _periods_of(self, alerts: Longs) -> Longs:
        history = self._history
        shares = (history.log.times[alerts] - history.first).view(np.uint64) / float(history.last + 1 - history.first)
        return np.minimum(shares * _PERIODS, _PERIODS - 1).astype(np.int64)

    def ranking(self) -> list[_RuleRecord]:
        merits = self._assess(self._records, np.zeros(len(self._history.log), bool))[0]
        return [self._records[place] for place in _best_first(self._records, merits)]

    def highest_f1(self) -> Episode | None:
        """The best with no caution at all: a baseline that hardly ever alerts would be too easy to beat."""
        caught = np.array([len(record.caught) for record in self._records])
        false_alerts = np.array([record.false_alerts.sum() for record in self._records])
        merits = caught / (caught + false_alerts + len(self._history.incidents))
        return next((self._records[place].episode for place in _best_first(self._records, merits)), None)

    def pick(self, top: int) -> list[Episode]:
        """Add the best rule that beats chance and would raise the F1 score of the rules together, until none does."""
        rules: list[Episode] = []
        records, is_caught, false_alerts = self._records, np.zeros(len(self._history.log), bool), 0
        while records and len(rules) < top:
            merits, precisions, beats_chance = self._assess(records, is_caught)
            caught = np.count_nonzero(is_caught)
            # F1 is 2 caught / (caught + false alerts + incidents), so a rule raises it if its precision is over half.
            helps = beats_chance & (precisions > caught / (caught + false_alerts + len(self._history.incidents)))
            records = [records[place] for place in _best_first(records, merits) if helps[place]]
            if records:
                best = records.pop(0)
                rules.append(best.episode)
                is_caught[best.caught] = True
                false_alerts += int(best.false_alerts.sum())
        return rules

    def _assess(self, records: Sequence[_RuleRecord], is_caught: Flags) -> tuple[np.ndarray, np.ndarray, Flags]:
        """Each record's merit, its cautious precision, and whether it beats chance, on the incidents not yet caught."""
        hits, misses = np.zeros((2, len(records), _PERIODS))
        for place, record in enumerate(records):
            hits[place] = np.bincount(record.periods[~is_caught[record.caught]], minlength=_PERIODS)
            misses[place] = record.false_alerts
        recalls = hits.sum(axis=1) / max(len(self._history.incidents), 1)
        best_period = np.arange(len(records)), hits.argmax(axis=1)
        hits[best_period] = misses[best_period] = 0
        hits, alerts = hits.sum(axis=1), (hits + misses).sum(axis=1)
        z = np.array([self._z(record.episode.size) for record in records])
        precisions = wilson(hits, alerts, z)[0]
        beats_chance = (hits >= FEWEST_INCIDENTS - 1) & (_deviation(hits, alerts, self._chance) > z)
        return f1(precisions, recalls), precisions, beats_chance

    def _z(self, size: int) -> float:
        """How many standard deviations the luckiest episode of a size may be from the truth."""
        return -NormalDist().inv_cdf(max(_FALSE_DISCOVERY * float(self._type_count) ** -size, 1e-300))


def _deviation(hits: np.ndarray, alerts: np.ndarray, chance: float) -> np.ndarray:
    """How far hits exceed chance, in standard deviations. The likelihood ratio is safe also where few are expected."""
    chance = min(max(chance, 1e-15), 1 - 1e-15)
    ratio = sum(
        seen * np.log(np.maximum(seen, 1) / (np.maximum(alerts, 1) * share))
        for seen, share in ((hits, chance), (alerts - hits, 1 - chance))
    )
    return np.sqrt(2 * np.maximum(ratio, 0)) * (hits > alerts * chance)


def _best_first(records: Sequence[_RuleRecord], merits: np.ndarray) -> list[int]:
    """Of equal rules, the one that warns sooner comes first, and then the one that says in what order."""

    def key(place: int) -> tuple[float, float, bool, Episode]:
        record = records[place]
        return -merits[place], -record.mean_lead, record.episode.shape is Shape.PARALLEL, record.episode

    return sorted(range(len(records)), key=key)
