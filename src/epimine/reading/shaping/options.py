"""The options that shape events, in ticks."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.log.clock import Clock, Duration
from epimine.log.events import UNENDED
from epimine.log.options import ReadOptions

# They apply in this order, to events that are sorted or that come in time order.
SHAPING_OPTIONS = (
    "state",
    "min_duration",
    "max_duration",
    "debounce",
    "with_ends",
    "session_gap",
    "period",
    "in_order",
)
_LONGEST = 2**64 - 1  # ticks between two times
_LONGEST_DATED_PERIOD = 100 * 366 * 86_400  # seconds


def shaping_flags(options: ReadOptions) -> list[str]:
    """Those that are given, besides --debounce."""
    return [flag_of(name) for name in SHAPING_OPTIONS if name in options.given and name != "debounce"]


def check_shaping(options: ReadOptions, clock: Clock) -> None:
    """Refuse options that contradict each other, or that do not suit a clock of any tick."""
    if options.until is not None and options.state is not None:
        raise EpimineError("--until and --state each say when events end. Give one of them.")
    given = options.given
    for name in ("min_duration", "max_duration", "with_ends"):
        if name in given and not options.has_durations:
            raise EpimineError(f"{flag_of(name)} needs events that last. Say when they end, with --until or --state.")
    lengths: dict[str, Fraction] = {
        name: clock.length(getattr(options, name), flag_of(name))
        for name in ("min_duration", "max_duration", "debounce", "session_gap", "period")
        if name in given
    }
    for name in ("session_gap", "period"):
        if lengths.get(name) == 0:
            raise EpimineError(f"{flag_of(name)} must be longer than 0.")
    if lengths.get("min_duration", 0) > lengths.get("max_duration", math.inf):
        raise EpimineError(
            f"--min-duration {options.min_duration} is longer than --max-duration {options.max_duration}, "
            "so no event could be kept."
        )


@dataclass(frozen=True)
class Shaping:
    """On one clock. A length need not be a whole number of ticks, and is rounded to the one that keeps its meaning."""

    options: ReadOptions
    clock: Clock

    def __post_init__(self) -> None:
        check_shaping(self.options, self.clock)

    def _ticks(self, duration: Duration | None) -> Fraction:
        return min(self.clock.length(duration or 0, "") / self.clock.tick, Fraction(_LONGEST))

    @property
    def limits_durations(self) -> bool:
        return self.options.min_duration is not None or self.options.max_duration is not None

    @property
    def min_duration(self) -> int:
        return math.ceil(self._ticks(self.options.min_duration))

    @property
    def max_duration(self) -> int | None:
        return None if self.options.max_duration is None else math.floor(self._ticks(self.options.max_duration))

    @property
    def debounce(self) -> int:
        return self.clock.ticks(self.options.debounce or 0, "--debounce")

    @property
    def session_gap(self) -> int:
        """0 if there are no sessions."""
        return math.ceil(self._ticks(self.options.session_gap))

    @property
    def period(self) -> int:
        """0 if there are no periods."""
        ticks = self.clock.ticks(self.options.period or 0, "--period")
        is_long = ticks * self.clock.tick > _LONGEST_DATED_PERIOD if self.clock.dated else ticks >= 2**62
        if is_long and not self.clock.blank:
            raise EpimineError(f"--period {self.options.period} is too long to cut anything. Leave it out.")
        return ticks

    def within_limits(self, times: NDArray[np.int64], ends: NDArray[np.int64], last_time: int) -> NDArray[np.bool_]:
        """Which events last as long as they must. One that has not ended has lasted until `last_time`."""
        is_unended = ends == UNENDED
        durations = (np.where(is_unended, np.maximum(times, last_time), ends) - times).view(np.uint64)
        is_kept = durations >= self.min_duration
        return is_kept if self.max_duration is None else is_kept & ~is_unended & (durations <= self.max_duration)
