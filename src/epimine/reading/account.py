"""What reading an input has found, and the notes that say so. Every path words them here."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from operator import add

from epimine.errors import EpimineError
from epimine.log.clock import Clock, as_typed
from epimine.log.eventlog import Origin, SourceSchema
from epimine.log.options import ReadOptions
from epimine.reading.conditions import Condition, parse_condition
from epimine.reading.order import Extent, InputOrder
from epimine.reading.text import shown
from epimine.reading.times.settled import Settled
from epimine.runtime.messages import counted, warn

# Many rows tie if this share of them does, and this number.
_TIED_SHARE, _TIED_ROWS = 0.1, 5
_LAST_TICK = 2**63 - 1


@dataclass
class RowCounts:
    """Of one reader. Those of readers that shared an input add up to those of a single one."""

    rows: int = 0  # data rows seen, kept or not
    events: int = 0
    unmatched: int = 0  # left out by --where
    outside: int = 0  # left out by --start or --end
    ungrouped: int = 0
    bad_rows: int = 0
    first_bad_row: str = ""
    seen: tuple[Condition, ...] = ()  # the conditions of --where whose value some row has

    def __add__(self, later: "RowCounts") -> "RowCounts":
        sums = (mine + theirs for mine, theirs in zip(astuple(self), astuple(later), strict=True))
        return replace(RowCounts(*sums), first_bad_row=self.first_bad_row or later.first_bad_row)

    @property
    def bad_rows_note(self) -> str:
        return f"Left out {counted(self.bad_rows, 'bad row')}. The first: {self.first_bad_row}"

    def notes(self, options: ReadOptions) -> list[str]:
        """Of the good rows that were left out or have no group."""
        conditions = [parse_condition(text, "--where") for text in options.where or ()]
        notes = [
            f"No row has {shown(condition.value)} in the column {shown(condition.column)}, which --where names."
            for condition in conditions
            if self.rows and not condition.compares and condition not in self.seen
        ]
        if self.unmatched:
            listed = ", ".join(map(shown, options.where or ()))
            notes.append(f"--where {listed} left out {counted(self.unmatched, 'row')}.")
        if self.outside:
            notes.append(f"Left out {counted(self.outside, 'row')} before --start or from --end on.")
        if self.ungrouped == 1:
            notes.append("1 row names no group, and forms one of its own.")
        elif self.ungrouped:
            notes.append(f"{self.ungrouped:,} rows name no group, and form one of their own.")
        return notes


@dataclass(frozen=True)
class Account:
    """Of one reader, or of several that read consecutive files apart."""

    options: ReadOptions
    sources: Sequence[str]
    schemas: Sequence[SourceSchema]
    extents: Sequence[Extent]
    counts: RowCounts
    settled: Settled
    remarks: Sequence[str]  # the notes that arose on the way, such as the columns chosen
    extremes: Sequence[Fraction] = ()  # the earliest and the latest time of any row or end, kept or not

    @staticmethod
    def joined(accounts: Sequence["Account"]) -> "Account | None":
        """None if one reader might have read the files otherwise."""
        settled = Settled.merged([account.settled for account in accounts])
        roles = {(schema.time, schema.event, schema.by) for account in accounts for schema in account.schemas}
        if settled is None or (len(roles) > 1 and len(accounts) > 1):
            return None
        extents, rows = [], 0
        for account in accounts:
            extents += [replace(extent, rows_before=rows + extent.rows_before) for extent in account.extents]
            rows += account.counts.rows
        return Account(
            accounts[0].options,
            [source for account in accounts for source in account.sources],
            [schema for account in accounts for schema in account.schemas],
            extents,
            reduce(add, (account.counts for account in accounts)),
            settled,
            list(dict.fromkeys(text for account in accounts for text in account.remarks)),
            extremes_of([time for account in accounts for time in account.extremes]),
        )

    @cached_property
    def order(self) -> InputOrder:
        return InputOrder(self.extents, self.counts.rows, self.options.ties, self.options.state is not None)

    @property
    def notes(self) -> list[str]:
        bad_rows = [self.counts.bad_rows_note] if self.counts.bad_rows else []
        return [
            *self.remarks,
            *self.settled.notes(self.options),
            *bad_rows,
            *self.counts.notes(self.options),
            *self.order.notes,
        ]

    @property
    def origin(self) -> Origin:
        return Origin(
            tuple(self.sources),
            self.counts.rows,
            tuple(self.notes),
            schemas=tuple(self.schemas),
            options=self.options,
            settled=self.settled.options,
        )

    def span(self, clock: Clock, bounds: tuple[int | None, int | None]) -> tuple[int, int] | None:
        """The log's first and last time in ticks, cut to its bounds. None if it has none, or has positions."""
        if not self.extremes or self.options.in_order:
            return None
        start, end = bounds
        first = max(math.floor(self.extremes[0] / clock.tick), -_LAST_TICK if start is None else start)
        last = min(self.last_tick(clock), _LAST_TICK if end is None else end - 1)
        return (first, last) if first <= last else None

    def last_tick(self, clock: Clock) -> int:
        """Until which an event that has not ended has lasted, whatever the bounds."""
        return min(math.floor(self.extremes[-1] / clock.tick), _LAST_TICK) if self.extremes else 0

    def limit_notes(self, outside_limits: int) -> list[str]:
        given = {"--min-duration": self.options.min_duration, "--max-duration": self.options.max_duration}
        flags = " and ".join(f"{flag} {as_typed(value)}" for flag, value in given.items() if value is not None)
        return [f"{flags} left out {counted(outside_limits, 'event')}."] if outside_limits else []

    def require_content(self) -> None:
        if not self.schemas:
            raise EpimineError(f"{self.sources[0] if len(self.sources) == 1 else 'Every file'} is empty.")

    def announce(self) -> None:
        for text in self.notes:
            warn(text)

    def tie_notes(self, offered: int, events: int, instants: int, is_debounced: bool = False) -> list[str]:
        """Of a log in which sorting has left `events` of those `offered`, at so many `instants`.

        A row that repeats another also follows it by less than any debounce, and counts as debounced if there is one.
        """
        notes = []
        if offered > events and is_debounced:
            notes.append(debounce_note(offered - events))
        elif offered > events:
            notes.append(f"Merged {counted(offered - events, 'row')} that repeated another's time, type and group.")
        rows = events if is_debounced else offered
        if self.order.is_in_doubt and rows - instants >= max(_TIED_SHARE * rows, _TIED_ROWS):
            notes.append(
                f"{(rows - instants) / rows:.0%} of the rows share their time and group with an earlier one, and count "
                "as simultaneous with it. If the rows are in the order in which things happened, give --ties row-order."
            )
        return notes


def extremes_of(times: Sequence[Fraction]) -> list[Fraction]:
    return [min(times), max(times)] if times else []


def debounce_note(dropped: int) -> str:
    return f"--debounce dropped {counted(dropped, 'event')}."
