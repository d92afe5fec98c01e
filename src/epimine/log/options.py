"""The options that describe a user's data. They are the keywords of `read` and the flags of every command."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args, get_origin

from epimine.errors import EpimineError, did_you_mean, one_of, whole_number, yes_or_no

InputFormat = Literal["csv", "parquet", "json", "excel", "xes", "spmf", "log"]
DateOrder = Literal["dmy", "mdy", "ymd"]

_LISTS = ("time", "event", "by", "where", "mask")
_TEXTS = ("time_format", "timezone", "pattern", "separator", "header", "sheet", "encoding")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a log.

    Parameters
    ----------
    time
        The column of times. Repeat it to join a date and a time of day.
    event
        The column of event types. Repeat it to join columns; those that a file lacks are skipped.
    by
        The column of groups, such as devices or cases. No occurrence crosses groups. Repeat it to join columns.
    where
        Keep the rows with COLUMN=VALUE or COLUMN!=VALUE. Several values for one column are alternatives.
    start
        Keep the events from this time on.
    end
        Keep the events before this time.
    ties
        Whether events of one tick are simultaneous, or follow each other as their rows do.
    debounce
        Drop an event that follows one of its type and group by less than this.
    resolution
        The length of a tick, such as 1s or 10. Times are rounded down to it.
    time_unit
        Read numeric times as dates: seconds, or parts of one, since 1970.
    time_format
        The layout of the times in strftime codes, such as '%d/%m/%Y %H:%M', or excel for a spreadsheet's day numbers.
    date_order
        The order of day, month and year in dates such as 03/04/2024.
    timezone
        The zone of times that name none, and in which dates are shown, such as Europe/Paris.
    repeated_hour
        Which of its two passes a local time means in the hour that --timezone repeats when clocks go back.
        With row-order it is the first until the times step back.
    decimal_mark
        Whether 1,234 and 1.234 have a decimal point or a decimal comma, where the times do not tell.
    year
        The year of the first time, where times have none, as in syslog.
    templates
        Turn messages into types by masking numbers, addresses, paths and ids. A raw log's always are.
    mask
        A regular expression for more text to mask in messages.
    pattern
        A regular expression for a raw log's lines. Its named groups, such as (?P<time>...) and (?P<message>...),
        are the columns.
    tokens
        Read plain text or FASTA as one event for each token, with its position as its time.
    input_format
        The format of the input, where neither its name nor its first lines tell.
    separator
        The character between a table's fields, where the header does not tell.
    header
        The names of the columns, with commas between them, for a table that has no header.
    sheet
        The name of the Excel sheet to read.
    encoding
        The encoding of text files, such as cp1252 or utf-16.
    skip_bad_rows
        Leave out rows that cannot be read, and say how many, instead of stopping.
    """

    time: list[str] | None = None
    event: list[str] | None = None
    by: list[str] | None = None
    where: list[str] | None = None
    start: str | None = None
    end: str | None = None
    ties: Literal["unordered", "row-order"] = "unordered"
    debounce: str | None = None
    resolution: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    time_format: str | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    repeated_hour: Literal["first", "second", "row-order"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    year: int | None = None
    templates: bool = False
    mask: list[str] | None = None
    pattern: str | None = None
    tokens: Literal["chars", "words", "lines"] | None = None
    input_format: InputFormat | None = None
    separator: str | None = None
    header: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, as_texts(getattr(self, name), _flag(name)) or None)
        for name in _TEXTS:
            if not isinstance(getattr(self, name), str | None):
                raise EpimineError(f"{_flag(name)} takes text, not {getattr(self, name)!r}.")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool:
                yes_or_no(value, field.name)
            literal = next((kind for kind in (field.type, *get_args(field.type)) if get_origin(kind) is Literal), None)
            if literal and value != field.default:
                one_of(value, _flag(field.name), get_args(literal))
        if self.year is not None and whole_number(self.year, "--year", 1000) > 9999:
            raise EpimineError(f"--year has four digits, not {self.year}.")

    @classmethod
    def of(cls, **options: Any) -> "ReadOptions":
        """The options that a Python caller's keywords name."""
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            mend = did_you_mean(name, known) or f" They are {', '.join(known)}."
            raise EpimineError(f"{name!r} is not an option for reading a log.{mend}")
        return cls(**options)


def as_texts(value: Any, option: str) -> list[str]:
    """One text or several, as a list. Whole numbers count as text: a pandas column may be named by one."""
    if value is None:
        return []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]
    if not all(isinstance(item, str | Integral) and not isinstance(item, bool) for item in values):
        raise EpimineError(f"{option} takes text or a list of texts, not {value!r}.")
    return [str(item) for item in values]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
