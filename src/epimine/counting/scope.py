"""What counts as an occurrence, and how occurrences add up to a support."""

from dataclasses import dataclass, replace

import numpy as np

from epimine.counting.measures import GROUPS, WINDOWS, Measure, is_endless, measure_of
from epimine.episodes import Episode
from epimine.errors import EpimineError
from epimine.log.clock import Clock, Duration
from epimine.log.events import SortedEvents
from epimine.log.options import Ties


@dataclass(frozen=True)
class Scope:
    """The window and gaps, in ticks, and the support measure. Lengths may pass 64 bits."""

    window: int | None  # None is `--window inf`
    measure: Measure = WINDOWS
    min_gap: int | None = None
    max_gap: int | None = None
    # The first and last time of the whole log, which a part or a sample of it cannot tell. None if the log is empty
    # or is still arriving.
    span: tuple[int, int] | None = None

    @classmethod
    def of(
        cls,
        clock: Clock,
        window: Duration,
        measure: Measure | str = WINDOWS,
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
    ) -> "Scope":
        """The scope that a user's options ask for, or the reason why there is none. It has no span yet."""
        scope = cls(
            None if is_endless(window) else clock.ticks(window, "--window"),
            measure_of(measure),
            None if min_gap is None else clock.ticks(min_gap, "--min-gap"),
            None if max_gap is None else clock.ticks(max_gap, "--max-gap"),
        )
        measure = scope.measure
        if scope.window == 0:
            raise EpimineError("--window must be longer than 0: an occurrence lasts less than the window.")
        if scope.window is None and measure.counts_windows:
            raise EpimineError(
                f"--window inf has no windows to count. Choose another --measure, such as {GROUPS.name}."
            )
        if scope.has_gaps and not measure.allows_gaps:
            raise EpimineError(
                f"--min-gap and --max-gap do not go with --measure {measure.name}. Choose another --measure."
            )
        if scope.max_gap is not None and (scope.min_gap or 0) > scope.max_gap:
            raise EpimineError(f"--min-gap {min_gap} is longer than --max-gap {max_gap}, so nothing could match.")
        return scope

    @classmethod
    def of_log(
        cls,
        log: SortedEvents,
        window: Duration,
        measure: Measure | str = WINDOWS,
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
    ) -> "Scope":
        """As `of`, with the span of a log in memory."""
        scope = cls.of(log.clock, window, measure, min_gap, max_gap)
        firsts, lasts = log.first_and_last_times()
        return replace(scope, span=(int(firsts.min()), int(lasts.max()))) if len(log) else scope

    def under(self, measure: Measure) -> "Scope":
        return replace(self, measure=measure)

    @property
    def is_monotone(self) -> bool:
        """Whether no sub-episode is rarer than its episode. Deleting a step can widen a gap past --max-gap."""
        return self.measure.monotone and self.max_gap is None

    @property
    def is_monotone_after_first(self) -> bool:
        """The same, for the sub-episodes that keep the first step."""
        return self.measure.monotone_after_first and self.max_gap is None

    @property
    def most_per_event(self) -> int:
        """The most that one event can add to a support."""
        return self.window if self.window and self.measure.counts_windows else 1

    @property
    def has_gaps(self) -> bool:
        return self.min_gap is not None or self.max_gap is not None

    def check(self, episode: Episode, ties: Ties) -> None:
        """Refuse an episode that has no meaning in this scope."""
        if ties == "row-order" and episode.has_simultaneous:
            raise no_simultaneous_events(str(episode))
        if not episode.is_flat_serial and self.has_gaps:
            raise EpimineError(f"--min-gap and --max-gap apply to flat serial episodes only, and {episode} is not one.")
        if not episode.is_flat_serial and self.measure.counts_starts:
            raise EpimineError(
                f"--measure {self.measure.name} counts flat serial episodes only, and {episode} is not one. "
                "Choose another --measure."
            )

    def divisor(self, bounds: tuple[int | None, int | None], events: int, groups: int, firsts: int, lasts: int) -> int:
        """What `frequency` divides by, from `--start` and `--end` and the sums of the groups' first and last times."""
        start, end = bounds
        firsts, lasts = firsts if start is None else start * groups, lasts if end is None else (end - 1) * groups
        return self.measure.divisor(self.window, events, groups, lasts - firsts)


def divisor_of(log: SortedEvents, scope: Scope) -> int:
    firsts, lasts = map(exact_sum, log.first_and_last_times())
    return scope.divisor((log.start, log.end), len(log), log.group_count, firsts, lasts)


def exact_sum(times: np.ndarray) -> int:
    """The sum of 64-bit times, which may itself pass 64 bits."""
    return (int((times >> 32).sum()) << 32) + int((times & 2**32 - 1).sum())


def no_simultaneous_events(what: str) -> EpimineError:
    return EpimineError(
        f"{what} needs simultaneous events, and row-order, the default for raw logs and XES, has none. "
        "Give --ties unordered."
    )
