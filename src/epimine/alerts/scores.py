"""How well alerts did, with the counts behind each rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epimine.alerts.history import History
from epimine.runtime.arrays import Longs

_Z_95 = 1.959964


def wilson(successes: Any, trials: Any, z: Any = _Z_95) -> tuple[Any, Any]:
    """Wilson's interval for a share, of numbers or arrays; 0 to 1 where there are no trials."""
    middle = successes + z * z / 2
    half = z * np.sqrt(successes * (trials - successes) / np.maximum(trials, 1) + z * z / 4)
    return np.maximum((middle - half) / (trials + z * z), 0), np.minimum((middle + half) / (trials + z * z), 1)


def f1(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


@dataclass(frozen=True)
class Score:
    """A rate with nothing to divide by is None."""

    alerts: int
    hits: int
    incidents: int
    caught: int
    precision: float | None
    leads: Longs  # in ticks, for each caught incident, from its earliest alert

    @classmethod
    def of(cls, history: History, alerts: Longs) -> "Score":
        """The score of the alerts of one rule or several, in the log's order."""
        hits, times = int(np.count_nonzero(history.are_hits(alerts))), history.log.times
        caught, earliest = history.foretold(alerts)
        precision = hits / len(alerts) if len(alerts) else None
        return cls(len(alerts), hits, len(history.incidents), len(caught), precision, times[caught] - times[earliest])

    @classmethod
    def of_always_warning(cls, history: History) -> "Score":
        """An alert at every moment. Its precision is exact; its counts are those of one alert each horizon."""
        ticks, warning_ticks, caught = history.always_warning()
        alerts, hits = (round(count / (history.timing.horizon + 1)) for count in (ticks, warning_ticks))
        precision = min(warning_ticks / ticks, 1) if ticks > 0 else None
        return cls(alerts, hits, len(history.incidents), caught, precision, np.empty(0, np.int64))

    @property
    def recall(self) -> float | None:
        return self.caught / self.incidents if self.incidents else None

    @property
    def f1(self) -> float:
        return float(f1(self.precision or 0, self.recall or 0))

    @property
    def precision_interval(self) -> tuple[float, float]:
        low, high = wilson(self.hits, self.alerts)
        return float(low), float(high)

    @property
    def recall_interval(self) -> tuple[float, float]:
        low, high = wilson(self.caught, self.incidents)
        return float(low), float(high)

    @property
    def median_lead(self) -> float | None:
        return float(np.median(self.leads)) if len(self.leads) else None
