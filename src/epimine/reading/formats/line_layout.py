"""What a layout of raw log lines tells the reader, and the columns that several layouts make in one way."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from epimine.log.options import ReadOptions
from epimine.reading.table import Roles
from epimine.reading.times.stamps import EPOCH

LINE = pl.col("line")

# Takes lines with their rows. Gives those that are whole, and those that wait for lines to come.
Joiner = Callable[[pl.DataFrame], tuple[pl.DataFrame, pl.DataFrame]]


@dataclass(frozen=True)
class LineLayout:
    """How lines become rows. The expressions read the column `line`, and all but the steps may also read those."""

    form: str
    starts: pl.Expr  # whether a line is an event
    columns: dict[str, pl.Expr]
    steps: dict[str, pl.Expr] = field(default_factory=dict)  # worked out once for several columns
    roles: Roles = field(default_factory=lambda: Roles(["time"], ["message"]))
    message: str = "message"  # the column that is masked
    join: Joiner | None = None  # for messages that are written in several lines
    amend_steps: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # where one line's depend on those before it
    other_column: Callable[[str], pl.Expr] | None = None  # for columns that the first lines lack


def most(lines: pl.Series, pattern: str) -> bool:
    return 2 * lines.str.contains(pattern).sum() > len(lines)


def or_no_message(message: pl.Expr) -> pl.Expr:
    """An empty message, as before a stack trace, is still an event."""
    return message.replace("", "(no message)")


def epoch_time(digits: pl.Expr, options: ReadOptions) -> pl.Expr:
    """Dates from times that match `EPOCH`, whose first ten digits are the seconds in any unit."""
    if options.time_unit:
        return digits
    seconds = digits.str.extract(f"^{EPOCH}$", 0)
    nanoseconds = seconds.str.replace(".", "", literal=True).str.pad_end(19, "0").cast(pl.Int64, strict=False)
    return nanoseconds.cast(pl.Datetime("ns", "UTC"))
