"""What counts as an occurrence, and how occurrences add up to a support."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epimine.counting.measures import GROUPS, WINDOWS, Measure, is_endless, measure_of
from epimine.episodes import Episode, Link
from epimine.errors import EpimineError
from epimine.log.clock import Clock, Duration
from epimine.log.events import SortedEvents
from epimine.log.options import Ties
from epimine.runtime.durations import describe_duration
from epimine.runtime.messages import warn


class Limits(NamedTuple):
    """Inclusive, in ticks. No upper limit is None."""

    least: int
    most: int | None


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
    groups_are_finished: bool = False  # each is a whole case, so every deadline and look back counts as reached
    clock: Clock = field(default_factory=Clock)  # for the bounds that patterns bring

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
            clock=clock,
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
        return replace(scope, span=log.span or log.event_span())

    def under(self, measure: Measure) -> "Scope":
        return replace(self, measure=measure)

    def on(self, clock: Clock) -> "Scope":
        """The same window and gaps in the ticks of another clock, on which they need not be whole."""

        def converted(ticks: int | None, rounded: Callable[[Fraction], int]) -> int | None:
            return None if ticks is None else rounded(ticks * self.clock.tick / clock.tick)

        least, most = converted(self.min_gap, math.ceil), converted(self.max_gap, math.floor)
        return replace(self, clock=clock, window=converted(self.window, math.ceil), min_gap=least, max_gap=most)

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
        if episode.links and not self.measure.allows_gaps:
            raise EpimineError(
                f"--measure {self.measure.name} takes alternatives, but no bounds or absences as {episode} has. "
                "Choose another --measure."
            )
        for name, bound in named_bounds(episode):
            self.clock.ticks(bound, name)

    def check_deadline(self, rule: Episode) -> None:
        """Refuse a rule whose alerts would have no time."""
        if self.absence_lengths(rule)[1] is None:
            raise EpimineError(
                f"{rule} could never alert: with no window and no bound, its absence has no deadline. "
                "Give a --window such as 5m, or a bound as in 'A -[..5m]-> !B'."
            )

    def warn_of_unmet_bounds(self, episodes: Iterable[Episode], ties: Ties) -> None:
        """A support of 0 is then the true answer, but seldom the one that was meant."""
        soonest = 1 if ties == "unordered" else 0
        for pattern in (episode for episode in episodes if any(link.bounds for link in episode.links)):
            delays = [Limits(max(least, soonest), most) for least, most in self.limits(pattern)[1:-1]]
            shortest = sum(least for least, _ in delays)
            if any(most == 0 < least for least, most in delays):
                warn(f"Nothing can match {pattern}: with --ties unordered, steps are at least one tick apart.")
            elif self.window is not None and shortest >= self.window:
                warn(
                    f"Nothing can match {pattern}: it lasts at least {self.clock.describe(shortest)}, and an "
                    f"occurrence must be shorter than --window {self.clock.describe(self.window)}."
                )

    def limits(self, pattern: Episode) -> list[Limits]:
        """For each link, the delay that it allows. At either end, `most` is how far its absence reaches."""
        first, *between, last = pattern.all_links
        gaps, window = Limits(self.min_gap or 0, self.max_gap), Limits(0, self.window and self.window - 1)
        inner = (self._limits_of(link, gaps) for link in between)
        return [self._limits_of(first, window), *inner, self._limits_of(last, window)]

    def _limits_of(self, link: Link, otherwise: Limits) -> Limits:
        if link.bounds is None:
            return otherwise
        least, most, tick = link.bounds.least, link.bounds.most, self.clock.tick
        return Limits(math.ceil(least / tick), None if most is None else most // tick)

    def absence_lengths(self, pattern: Episode) -> tuple[int | None, int | None]:
        """How far it looks back from its first step and ahead from its last: 0 with no absence, None if endlessly."""
        (first, *_, last), (back, *_, ahead) = pattern.all_links, self.limits(pattern)
        return back.most if first.has_absence else 0, ahead.most if last.has_absence else 0

    def divisor(self, bounds: tuple[int | None, int | None], events: int, groups: int, firsts: int, lasts: int) -> int:
        """What `frequency` divides by, from `--start` and `--end` and the sums of the groups' first and last times."""
        start, end = bounds
        firsts, lasts = firsts if start is None else start * groups, lasts if end is None else (end - 1) * groups
        return self.measure.divisor(self.window, events, groups, lasts - firsts)


def named_bounds(episode: Episode) -> Iterator[tuple[str, str]]:
    """Each bound of a pattern as a duration, after what a message calls it."""
    for bounds in (link.bounds for link in episode.links if link.bounds is not None):
        for length in filter(None, (bounds.least, bounds.most)):
            yield f"In {episode}, the bound", describe_duration(length, bounds.has_unit)


def divisor_of(log: SortedEvents, scope: Scope) -> int:
    firsts, lasts = map(exact_sum, log.first_and_last_times()) if scope.measure.counts_windows else (0, 0)
    return scope.divisor((log.start, log.end), len(log), log.group_count, firsts, lasts)


def exact_sum(times: np.ndarray) -> int:
    """The sum of 64-bit times, which may itself pass 64 bits."""
    return (int((times >> 32).sum()) << 32) + int((times & 2**32 - 1).sum())


def no_simultaneous_events(what: str) -> EpimineError:
    return EpimineError(
        f"{what} needs simultaneous events, and row-order, the default for raw logs and XES, has none. "
        "Give --ties unordered."
    )
