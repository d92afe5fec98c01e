"""The support measures. Other modules ask a measure for its properties, and never which one it is.

The command line's help imports this module, so it must stay free of NumPy.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Final, Literal

from epimine.errors import one_of
from epimine.keywords import declare_choices

MeasureName = Literal["windows", "minimal", "disjoint", "head", "groups"]
DEFAULT_MEASURE: Final = "windows"

# Kernels cannot take a record, so they choose their loop by these numbers.
WINDOWS_CODE, MINIMAL_CODE, DISJOINT_CODE, HEAD_CODE, GROUPS_CODE = range(5)


class Unit(Enum):
    """The things of which a frequency is a share."""

    WINDOW = auto()
    EVENT = auto()
    GROUP = auto()


@dataclass(frozen=True, kw_only=True)
class Measure:
    """How occurrences add up to a support. No field has a default, so a new measure must state every property."""

    name: MeasureName
    counts: str  # for captions; `{window}` is the window, and `{within}` says how long an occurrence may be
    kernel_code: int
    share_of: Unit
    monotone: bool  # no sub-episode is rarer than its episode, unless there is a --max-gap
    monotone_after_first: bool  # the same, for the sub-episodes that keep the first step
    rare_types_may_follow: bool  # an episode can be more frequent than its later steps
    counts_starts: bool  # each first step of an occurrence counts, minimal or not; so only flat serial episodes do
    allows_gaps: bool
    counts_overlaps: bool  # occurrences that overlap can each add to the support
    adds_across_cuts: bool  # what a stretch of a group adds does not depend on what was counted before it

    @property
    def counts_windows(self) -> bool:
        """Then one event may add a whole window's ticks to a support, and the window must be finite."""
        return self.share_of is Unit.WINDOW

    @property
    def once_per_group(self) -> bool:
        """Then a group adds at most 1, and the counts of its parts cannot be summed."""
        return self.share_of is Unit.GROUP

    @property
    def divisor_needs_groups(self) -> bool:
        return self.share_of is not Unit.EVENT

    def divisor(self, window: int | None, events: int, groups: int, ticks: int) -> int:
        """What a support is divided by to give a frequency. `ticks` sums each group's last time less its first."""
        totals = {Unit.WINDOW: ticks + groups * (window or 0), Unit.EVENT: events, Unit.GROUP: groups}
        return totals[self.share_of]

    def caption(self, window: str) -> str:
        within = "of any length" if is_endless(window) else f"shorter than {window}"
        return f"Support counts {self.counts.format(window=window, within=within)}."


WINDOWS = Measure(
    name="windows",
    counts="the windows of {window}, one starting at each tick, that hold the episode",
    kernel_code=WINDOWS_CODE,
    share_of=Unit.WINDOW,
    monotone=True,
    monotone_after_first=True,
    rare_types_may_follow=False,
    counts_starts=False,
    allows_gaps=True,
    counts_overlaps=True,
    adds_across_cuts=True,
)
MINIMAL = Measure(
    name="minimal",
    counts="the occurrences {within} that contain no other",
    kernel_code=MINIMAL_CODE,
    share_of=Unit.EVENT,
    monotone=False,
    monotone_after_first=False,
    rare_types_may_follow=False,
    counts_starts=False,
    allows_gaps=True,
    counts_overlaps=True,
    adds_across_cuts=True,
)
DISJOINT = Measure(
    name="disjoint",
    counts="the occurrences {within} that do not overlap",
    kernel_code=DISJOINT_CODE,
    share_of=Unit.EVENT,
    monotone=True,
    monotone_after_first=True,
    rare_types_may_follow=False,
    counts_starts=False,
    allows_gaps=True,
    counts_overlaps=False,
    adds_across_cuts=False,
)
HEAD = Measure(
    name="head",
    counts="the instants at which an occurrence {within} begins",
    kernel_code=HEAD_CODE,
    share_of=Unit.EVENT,
    monotone=False,
    monotone_after_first=True,
    rare_types_may_follow=True,
    counts_starts=True,
    allows_gaps=False,
    counts_overlaps=True,
    adds_across_cuts=True,
)
GROUPS = Measure(
    name="groups",
    counts="the groups with an occurrence {within}",
    kernel_code=GROUPS_CODE,
    share_of=Unit.GROUP,
    monotone=True,
    monotone_after_first=True,
    rare_types_may_follow=False,
    counts_starts=False,
    allows_gaps=True,
    counts_overlaps=False,
    adds_across_cuts=False,
)
MEASURES: dict[str, Measure] = {measure.name: measure for measure in (WINDOWS, MINIMAL, DISJOINT, HEAD, GROUPS)}
declare_choices("measure", MEASURES)


def measure_of(measure: Measure | str) -> Measure:
    """The measure of a name that a user gave, or the measure itself."""
    return measure if isinstance(measure, Measure) else MEASURES[one_of(measure, "--measure", tuple(MEASURES))]


def measure_for_rules(is_serial: bool, has_gaps: bool) -> Measure:
    """The default of `rules`. With gaps, it is the nearest to `head` that allows them and also splits at prefixes."""
    if not is_serial:
        return DISJOINT
    return MINIMAL if has_gaps else HEAD


def is_endless(window: object) -> bool:
    """Whether a user's window is `inf`."""
    return str(window).strip().lower() in ("inf", "infinity")
