"""What the live loop asks of whatever turns events into results."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents
from epimine.automata.layout import Records
from epimine.live.watermark import Passed
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock

ANY_CLOCK = Clock(Fraction(1, 10**9), blank=True)  # stands in until the first time has been read
TICK_IS_WHOLE_SECONDS = 0.02  # of silence, after which no more rows of the newest tick are expected


class Forgotten(NamedTuple):
    kept: NDArray[np.bool_]  # for each group; those that stay are numbered anew, in their order
    names: pl.Series  # of the others


class Snapshot(NamedTuple):
    facts: dict[str, Any]  # as JSON holds them
    tables: dict[str, Records]  # arrays of records


class Consumer(Protocol):
    """It is given events in time order, as far as the lateness allows, and its results are tables.

    A `piece` has the columns time (in ticks), type, group (null if there are none), row, each of `flags`, and
    is_ordinary, which is true where no flag is.
    """

    noun: str  # for one row of a result
    late_behind: str  # what a row that it finds late is behind, for the warning
    terms: dict[str, Any]  # as JSON holds them; a checkpoint that was saved with others is refused
    flags: list[str]  # where ties are unordered, an event waits for its tick's end, and those with a flag go first

    @property
    def lifetime(self) -> int:
        """How many ticks after an event it can still matter."""

    def use_clock(self, clock: Clock) -> None:
        """Count on this clock, which is no coarser than the last. It comes before any event or `restore`."""

    def flag(self, batch: EventBatch) -> list[NDArray[np.bool_]]:
        """The values of `flags`. It sees each batch once, as it arrives."""

    def encode(self, piece: pl.DataFrame) -> EncodedEvents:
        """The events in numbers. Groups are numbered as they first come, and an event's is its group's first lane."""

    def take(self, piece: pl.DataFrame, events: EncodedEvents) -> Iterator[pl.DataFrame]:
        """The results of events that have been put in their lanes. It sets `events.behind` for those that are late."""

    def pass_time(self, silence: float) -> Iterator[pl.DataFrame]:
        """The results that need no event. The input has been silent for so many seconds; infinitely at its end."""

    def clear(self, places: Sequence[int]) -> None:
        """Make these lanes as if they had had no event."""

    def forget(self) -> Forgotten | None:
        """Drop idle groups, if many are held."""

    def remarks(self) -> list[str]:
        """Warnings about the input so far, for the end and now and then before it."""

    def snapshot(self) -> Snapshot: ...

    def restore(self, facts: dict[str, Any], table_named: Callable[[str, np.dtype], Records]) -> None:
        """Go on from a snapshot. `table_named` gives each of its tables."""


@runtime_checkable
class TimedConsumer(Consumer, Protocol):
    """If it `needs_time_order`, the loop keeps the log's time over all groups, and leaves out rows behind that.

    A `piece` then has the column passed: the deadlines before that time are due before the event.
    """

    @property
    def needs_time_order(self) -> bool: ...

    @property
    def longest_absence(self) -> int:
        """In ticks. A row that leaps further moves the log's time only when the next row agrees."""

    def begin_at(self, time: int) -> None:
        """Take this for the log's first time."""

    def pass_deadlines(self, passed: Passed) -> Iterator[pl.DataFrame]:
        """The results of the deadlines that are due. All events up to them have been taken."""
