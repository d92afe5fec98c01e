"""What the times read so far have settled, so that another reader can go on from there."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from epimine.log.options import ReadOptions
from epimine.reading.times.clock_changes import may_be_change

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = ("point", "comma")
READINGS = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "point": "with a decimal point",
    "comma": "with a decimal comma",
}


@dataclass(frozen=True)
class Settled:
    """Checkpoints store this, so a field's name and meaning are part of their formats."""

    spelled: bool | None = None  # as dates, not as numbers
    zoned: bool | None = None  # whether the dates name their offsets, where no --timezone is given
    shown_zone: str | None = None
    date_orders: tuple[str, ...] = DATE_ORDERS  # those that are not ruled out
    decimal_marks: tuple[str, ...] = DECIMAL_MARKS
    first_year: int | None = None  # of times that have none
    days: tuple[int, ...] = ()  # the earliest, the latest and the last read of those times, as `Years` counts days
    last_local_time: int | None = None  # in seconds, under --repeated-hour row-order
    second_pass: bool | None = None  # whether that time is in the second pass; None outside the repeated hour
    met_repeated_hour: bool = False
    ends: tuple[int, ...] = ()  # the first and the last date read, in seconds, where there is no zone at all

    @property
    def options(self) -> dict[str, Any]:
        """The reading options that have one value left, other than the usual decimal point."""
        left = {"date_order": self.date_orders, "decimal_mark": self.decimal_marks}
        return {name: values[0] for name, values in left.items() if len(values) == 1 and values != ("point",)}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Settled":
        values: dict[str, Any] = {key: tuple(fact) if isinstance(fact, list) else fact for key, fact in facts.items()}
        return cls(**values)

    @classmethod
    def merged(cls, parts: Sequence["Settled"]) -> "Settled | None":
        """What consecutive parts of an input, each read alone, settle together.

        None if one reader might have read them otherwise: they contradict each other, or a part's times depend on
        those before it.
        """
        parts = [part for part in parts if part.spelled is not None]
        if len(parts) < 2:
            return parts[0] if parts else cls()
        orders = tuple(order for order in DATE_ORDERS if all(order in part.date_orders for part in parts))
        marks = tuple(mark for mark in DECIMAL_MARKS if all(mark in part.decimal_marks for part in parts))
        kinds = {(part.spelled, part.zoned, part.shown_zone) for part in parts}
        if not orders or not marks or len(kinds) > 1 or any(part.days or part.met_repeated_hour for part in parts):
            return None
        spans = [part.ends for part in parts if part.ends]
        if any(may_be_change(earlier[-1], later[0]) for earlier, later in pairwise(spans)):
            return None
        ends = (spans[0][0], spans[-1][-1]) if spans else ()
        return cls(*kinds.pop(), orders, marks, last_local_time=parts[-1].last_local_time, ends=ends)

    def notes(self, options: ReadOptions) -> list[str]:
        """What was decided on the user's behalf."""
        notes = [
            f"Read the times {READINGS[value]}, the only way that fits them all."
            for name, value in self.options.items()
            if getattr(options, name) is None
        ]
        if self.days and options.year is None:
            notes.append(f"The times have no year, so the first is taken to be in {self.first_year}. --year sets it.")
        return notes
