"""The options that describe a user's data. They are the keywords of `read` and the flags of every command."""

# The calls that stand for defaults return fields.
# ruff: noqa: RUF009

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Literal, get_args, get_origin

from epimine.errors import EpimineError, one_of, whole_number, yes_or_no
from epimine.keywords import declare_options, flag_of

InputFormat = Literal["csv", "parquet", "json", "excel", "xes", "spmf", "log", "sequences"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Ties = Literal["unordered", "row-order"]
# The headings in a command's help, in their order.
Topic = Literal["columns", "which rows", "times", "shaping events", "messages and text", "file formats"]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the paths that read a log must know of an option. Every list of options is derived from these."""

    topic: Topic
    example: Any  # a value other than the default, with which tests/conformance tries the option on every path
    example_with: dict[str, Any] = field(default_factory=dict)  # other options, without which it would do nothing
    changes_events: bool = True  # if not, it only says how one file is written, and the next file may differ
    stored: bool = True  # a model or a checkpoint keeps it
    # What one reader must see for the option to work: any run of rows, a whole file, or all files in their order.
    needs: Literal["rows", "file", "input"] = "rows"
    reads_times: bool = False  # even for a caller that wants no times
    is_quantity: bool = False  # in Python, a number, datetime or timedelta may stand for its text


def _option(topic: Topic, default: Any, **traits: Any) -> Any:
    return field(default=default, metadata={"traits": Traits(topic=topic, **traits)})


def _file_option(topic: Topic, default: Any, **traits: Any) -> Any:
    return _option(topic, default, changes_events=False, stored=False, **traits)


def _length_option(topic: Topic, **traits: Any) -> Any:
    return _option(topic, None, needs="input", reads_times=True, is_quantity=True, **traits)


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
    by_file
        Make each file's name part of the group.
    where
        Keep the rows with COLUMN=VALUE or COLUMN!=VALUE. Several values for one column are alternatives.
        COLUMN>=NUMBER and the same with >, < and <= compare numbers, and all of them must hold.
    bins
        Add to the type the range that a number lies in: size=50,100 adds size <50, size 50..100 or size >=100.
    start
        Keep the events from this time on.
    end
        Keep the events before this time.
    ties
        Whether events of one tick are simultaneous, or follow each other as their rows do. The default is row-order
        for raw logs and XES, and unordered for tables.
    debounce
        Drop an event that follows one of its type and group by less than this.
    until
        The column of the times at which events end. An empty value means that the event has not ended.
    state
        COLUMN=ON/OFF: a row with the value ON is an event that lasts until the next OFF row of its type and group.
    min_duration
        Keep the events that last at least this long.
    max_duration
        Keep the events that have ended, and last at most this long.
    with_ends
        Make each end an event too, of the type 'end of TYPE'.
    session_gap
        Cut a group into sessions wherever consecutive events are at least this far apart.
    period
        Cut a group at every multiple of this, such as 1d for a group for each day.
    in_order
        Take an event's position in its group as its time. The input need have no times.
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
    no_mask
        A regular expression for text that stays in a masked message, such as a fault code.
    mask_version
        Mask messages as this earlier release did. Models and checkpoints that it saved do so by themselves.
    pattern
        A regular expression for a raw log's lines. Its named groups, such as (?P<time>...) and (?P<message>...),
        are the columns.
    tokens
        Read plain text or FASTA as one event for each token, with its position as its time. `dna` reads the bases
        of FASTA or FASTQ: in upper case, with U as T, and with no event for any other letter.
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

    time: list[str] | None = _option("columns", None, example=["logged"])
    event: list[str] | None = _option("columns", None, example=["level", "event"])
    by: list[str] | None = _option("columns", None, example=["unit"])
    by_file: bool = _option("columns", False, example=True, needs="input")
    where: list[str] | None = _option("which rows", None, example=["level=error"], needs="file")
    bins: list[str] | None = _option("shaping events", None, example=["size=50,100"])
    # A live log comes later than the one that a model was learnt from, so its bounds and its year are its own.
    start: str | None = _option(
        "which rows", None, example="2024-10-27 01:00", stored=False, reads_times=True, is_quantity=True
    )
    end: str | None = _option(
        "which rows", None, example="2024-10-27 04:00", stored=False, reads_times=True, is_quantity=True
    )
    ties: Ties | None = _option("times", None, example="row-order")
    debounce: str | None = _length_option("which rows", example="15m")
    until: str | None = _option(
        "shaping events", None, example="cleared", example_with={"with_ends": True}, reads_times=True
    )
    state: str | None = _option("shaping events", None, example="state=ON/OFF", needs="input", reads_times=True)
    min_duration: str | None = _length_option("shaping events", example="5m", example_with={"state": "state=ON/OFF"})
    max_duration: str | None = _length_option("shaping events", example="2m", example_with={"until": "cleared"})
    with_ends: bool = _option(
        "shaping events",
        False,
        example=True,
        example_with={"state": "state=ON/OFF", "by": ["unit"]},
        needs="input",
        reads_times=True,
    )
    session_gap: str | None = _length_option("shaping events", example="20m")
    period: str | None = _length_option("shaping events", example="2h")
    in_order: bool = _option("shaping events", False, example=True, needs="input")
    resolution: str | None = _option("times", None, example="1h", is_quantity=True)
    time_unit: Literal["s", "ms", "us", "ns"] | None = _option("times", None, example="ms")
    time_format: str | None = _option("times", None, example="%m/%d/%Y %H:%M")
    date_order: DateOrder | None = _option("times", None, example="dmy")
    timezone: str | None = _option("times", None, example="Asia/Kolkata")
    repeated_hour: Literal["first", "second", "row-order"] | None = _option(
        "times", None, example="row-order", example_with={"timezone": "Europe/Paris"}, needs="input"
    )
    decimal_mark: Literal["point", "comma"] | None = _option("times", None, example="comma")
    year: int | None = _option("times", None, example=2021, stored=False, needs="input")
    templates: bool = _option("messages and text", False, example=True)
    mask: list[str] | None = _option(
        "messages and text", None, example=["pump|valve"], example_with={"templates": True}
    )
    no_mask: list[str] | None = _option(
        "messages and text", None, example=["pump [12]"], example_with={"templates": True}
    )
    mask_version: Literal["0.1"] | None = _option(
        "messages and text", None, example="0.1", example_with={"templates": True}
    )
    pattern: str | None = _option(
        "messages and text", None, example=r"(?P<time>\S+ \S+) (?P<group>\S+) (?P<event>.*)", needs="file"
    )
    tokens: Literal["chars", "words", "lines", "dna"] | None = _option(
        "messages and text", None, example="words", needs="input"
    )
    input_format: InputFormat | None = _file_option("file formats", None, example="csv")
    separator: str | None = _file_option("file formats", None, example="~")
    header: str | None = _file_option("file formats", None, example="time,event", needs="file")
    sheet: str | None = _file_option("file formats", None, example="Second", needs="file")
    encoding: str = _file_option("file formats", "utf-8", example="cp1252", needs="file")
    skip_bad_rows: bool = _file_option("which rows", False, example=True, needs="file")

    def __post_init__(self) -> None:
        for option in fields(self):
            name, value = option.name, getattr(self, option.name)
            kinds = (option.type, *get_args(option.type))
            literal = next((kind for kind in kinds if get_origin(kind) is Literal), None)
            if list[str] in kinds:
                object.__setattr__(self, name, as_texts(value, flag_of(name)) or None)
            elif bool in kinds:
                yes_or_no(value, name)
            elif literal and value is not None:
                one_of(value, flag_of(name), get_args(literal))
            elif str in kinds and not TRAITS[name].is_quantity and not isinstance(value, str | None):
                raise EpimineError(f"{flag_of(name)} takes text, not {value!r}.")
        if self.in_order:  # every event has a position of its own
            object.__setattr__(self, "ties", "row-order")
        if self.year is not None and whole_number(self.year, "--year", 1000) > 9999:
            raise EpimineError(f"--year has four digits, not {self.year}.")

    @property
    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}

    @property
    def needs(self) -> set[str]:
        """What one reader must see for the given options to work, in the words of `Traits.needs`."""
        return {TRAITS[name].needs for name in self.given}

    @property
    def reads_times(self) -> bool:
        return any(TRAITS[name].reads_times for name in self.given)

    @property
    def has_times(self) -> bool:
        """Whether the input must have times. Under `in_order` they are read only if they are named or needed."""
        return not self.in_order or bool(self.time) or self.reads_times

    @property
    def has_durations(self) -> bool:
        return self.until is not None or self.state is not None


declare_options(ReadOptions)
TRAITS: dict[str, Traits] = {option.name: option.metadata["traits"] for option in fields(ReadOptions)}
STORED_OPTIONS = tuple(name for name, traits in TRAITS.items() if traits.stored)


def event_options(options: ReadOptions) -> dict[str, Any]:
    """Those of the given options that a model or a checkpoint keeps, as JSON holds them."""
    from epimine.log.clock import as_typed  # not before it is needed: `--help` imports this module

    given = {name: value for name, value in options.given.items() if name in STORED_OPTIONS}
    return {name: value if isinstance(value, list | bool) else as_typed(value) for name, value in given.items()}


def as_texts(value: Any, option: str) -> list[str]:
    """One text or several, as a list. Whole numbers count as text: a pandas column may be named by one."""
    if value is None:
        return []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]
    if not all(isinstance(item, str | Integral) and not isinstance(item, bool) for item in values):
        raise EpimineError(f"{option} takes text or a list of texts, not {value!r}.")
    return [str(item) for item in values]
