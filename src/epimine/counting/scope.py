"""What counts as an occurrence, and how occurrences add up to a support."""

from dataclasses import dataclass

import numpy as np

from epimine.episodes import Episode
from epimine.errors import EpimineError, one_of
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog, Ties

MEASURES = ("windows", "minimal", "disjoint", "head", "groups")


@dataclass(frozen=True)
class Scope:
    """The window and gaps, in ticks, and the support measure. Lengths may pass 64 bits."""

    window: int | None  # None is `--window inf`
    measure: str = "windows"
    min_gap: int | None = None
    max_gap: int | None = None

    @classmethod
    def of(
        cls,
        clock: Clock,
        window: Duration,
        measure: str = "windows",
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
    ) -> "Scope":
        """The scope that a user's options ask for, or the reason why there is none."""
        endless = str(window).strip().lower() in ("inf", "infinity")
        scope = cls(
            None if endless else clock.ticks(window, "--window"),
            one_of(measure, "--measure", MEASURES),
            None if min_gap is None else clock.ticks(min_gap, "--min-gap"),
            None if max_gap is None else clock.ticks(max_gap, "--max-gap"),
        )
        if scope.window == 0:
            raise EpimineError("--window must be longer than 0: an occurrence lasts less than the window.")
        if endless and measure == "windows":
            raise EpimineError("--window inf has no windows to count. Choose another --measure, such as groups.")
        if scope.has_gaps and measure == "head":
            raise EpimineError("--min-gap and --max-gap do not go with --measure head. Choose another --measure.")
        if scope.max_gap is not None and (scope.min_gap or 0) > scope.max_gap:
            raise EpimineError(f"--min-gap {min_gap} is longer than --max-gap {max_gap}, so nothing could match.")
        return scope

    @property
    def has_gaps(self) -> bool:
        return self.min_gap is not None or self.max_gap is not None

    def check(self, episode: Episode, ties: Ties) -> None:
        """Refuse an episode that has no meaning in this scope."""
        if ties == "row-order" and episode.has_simultaneous:
            raise no_simultaneous_events(str(episode))
        if not episode.is_flat_serial and self.has_gaps:
            raise EpimineError(f"--min-gap and --max-gap apply to flat serial episodes only, and {episode} is not one.")
        if not episode.is_flat_serial and self.measure == "head":
            raise EpimineError(
                f"--measure head counts flat serial episodes only, and {episode} is not one. Choose another --measure."
            )

    def divisor(self, bounds: tuple[int | None, int | None], events: int, groups: int, firsts: int, lasts: int) -> int:
        """What `frequency` divides by, from `--start` and `--end` and the sums of the groups' first and last times."""
        if self.measure != "windows":
            return groups if self.measure == "groups" else events
        start, end = bounds
        firsts, lasts = firsts if start is None else start * groups, lasts if end is None else (end - 1) * groups
        return lasts - firsts + groups * (self.window or 0)


def divisor_of(log: EventLog, scope: Scope) -> int:
    firsts, lasts = exact_sum(log.times[log.group_starts[:-1]]), exact_sum(log.times[log.group_starts[1:] - 1])
    return scope.divisor((log.start, log.end), len(log), log.group_count, firsts, lasts)


def exact_sum(times: np.ndarray) -> int:
    return (int((times >> 32).sum()) << 32) + int((times & 2**32 - 1).sum())


def no_simultaneous_events(what: str) -> EpimineError:
    return EpimineError(
        f"{what} needs simultaneous events, and row-order, the default for raw logs and XES, has none. "
        "Give --ties unordered."
    )
