"""The options that choose episodes, shared by `mine` and `rules`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from epimine.cli.options import OptionalWhole, Whole


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Which episodes to find.

    Parameters
    ----------
    kind
        Sequences (A -> B), sets ({A, B}), or any nesting of both.
    min_support
        Keep the episodes with at least this support.
    min_frequency
        Keep the episodes with at least this frequency, from 0 to 1.
    top
        Keep the first rows only. Without a threshold the default is 50.
    min_size
        The fewest events in an episode.
    max_size
        The most events in an episode.
    simultaneous
        Let a step be several types at one tick: A & B.
    repeats
        Whether a type may occur twice in an episode.
    include
        A type that every episode must have. Repeat it for more.
    exclude
        A type that no episode may have. Repeat it for more.
    starts_with
        A type that the first step must have.
    ends_with
        A type that the last step must have.
    keep
        Drop an episode if a more specific one has the same support (closed), or if there is any (maximal).
    max_results
        Stop with an error when the answer grows larger than this.
    """

    kind: Literal["serial", "parallel", "composite"] = "serial"
    min_support: OptionalWhole = None
    min_frequency: str | None = None
    top: OptionalWhole = None
    min_size: Whole = 1
    max_size: OptionalWhole = None
    simultaneous: bool = False
    repeats: Annotated[bool, Parameter(name="--repeats", negative="--no-repeats", show_default=False)] = True
    include: list[str] | None = None
    exclude: list[str] | None = None
    starts_with: str | None = None
    ends_with: str | None = None
    keep: Literal["all", "closed", "maximal"] = "all"
    max_results: Whole = 5_000_000


Search = Annotated[SearchOptions, Parameter(name="*", group=Group("Episodes", sort_key=2))]
TOP_SERIAL = SearchOptions()
