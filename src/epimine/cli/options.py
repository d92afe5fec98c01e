"""Options that several commands share."""

import os
import re
from collections.abc import Sequence
from dataclasses import Field, asdict, dataclass, field, fields, make_dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from cyclopts import Group, Parameter, Token

import epimine
from epimine.counting.measures import MeasureName
from epimine.episodes import Episode
from epimine.episodes.notation import parse_with_note
from epimine.errors import EpimineError, whole_number
from epimine.log.options import TRAITS, ReadOptions, Topic

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from epimine.api.inputs import OpenLog
    from epimine.reading.scanned import ScannedLog


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Cyclopts would round, and so take `--min-support 0.7` for 1."""
    token, number = tokens[-1], Fraction(1, 2)
    if re.fullmatch(r"[+-]?\d+(_\d+)*(\.\d+)?([eE]\+?\d{1,2})?", token.value) and len(token.value) < 100:
        number = Fraction(token.value)
    if number.denominator != 1:
        mend = " For a share, use --min-frequency." if token.keyword == "--min-support" else ""
        raise EpimineError(f"{token.keyword} must be a whole number, not {token.value!r}.{mend}")
    return int(number)


def _episode(_: type, tokens: Sequence[Token]) -> Episode:
    episode, merged = parse_with_note(tokens[-1].value)
    if merged:
        raise EpimineError(merged)
    return episode


def _episodes(kind: type, tokens: Sequence[Token]) -> list[Episode]:
    return [_episode(kind, [token]) for token in tokens]


if TYPE_CHECKING:
    _Parsed = Episode
else:  # Cyclopts would take `{A, B}` for the JSON of a dataclass
    _Parsed = str

OneEpisode = Annotated[_Parsed, Parameter(converter=_episode)]
OptionalEpisodes = Annotated[list[_Parsed] | None, Parameter(converter=_episodes)]
Whole = Annotated[int, Parameter(converter=_whole)]
OptionalWhole = Annotated[int | None, Parameter(converter=_whole)]


# A command's own options come first in its help, and then these groups, in the order of their sort keys.
_OUTPUT = Group("Output", sort_key=3)
_READING = {topic: Group(f"Reading: {topic}", sort_key=place) for place, topic in enumerate(get_args(Topic), start=4)}
_RESOURCES = Group("Threads and memory", sort_key=21)


def _read_flag_of(option: Field[Any]) -> tuple[str, Any, Any]:
    group = _READING[TRAITS[option.name].topic]
    kind: Any = OptionalWhole if option.type == int | None else option.type
    return option.name, Annotated[kind, Parameter(group=group)], field(default=option.default)


if TYPE_CHECKING:
    _ReadFlags = ReadOptions
else:  # the library does not import Cyclopts, so the flags get their groups and converters here
    _ReadFlags = make_dataclass(
        "_ReadFlags",
        map(_read_flag_of, fields(ReadOptions)),
        bases=(ReadOptions,),
        namespace={"__doc__": ReadOptions.__doc__, "__module__": __name__},
        frozen=True,
        kw_only=True,
    )


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Where a result table goes.

    Parameters
    ----------
    format
        How to write the result. The default is a readable table of the first rows; the others are whole.
    output
        Write the whole result to this file: .csv, .tsv, .json, .jsonl or .parquet.
    """

    format: Literal["table", "csv", "json", "jsonl", "spmf"] | None = None
    output: Annotated[Path | None, Parameter(alias="-o")] = None

    def __post_init__(self) -> None:
        if self.output == Path("-"):  # by custom, standard output
            object.__setattr__(self, "output", None)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    """What a search may use.

    Parameters
    ----------
    threads
        Use at most this many threads. The default is all cores.
    memory
        Stay under this much memory, such as 2GB, by counting in partitions on disk.
    scheduler
        Count the partitions on the Dask cluster at this address, such as tcp://127.0.0.1:8786.
    spill_dir
        Where partitions are kept during the run. All workers of a cluster must reach it.
    """

    threads: OptionalWhole = None
    memory: str | None = None
    scheduler: str | None = None
    spill_dir: Path | None = None


Files = Annotated[list[str], Parameter(name="FILE", help="Logs to read: paths, globs, or - for standard input.")]
Window = Annotated[str, Parameter(help="An occurrence lasts less than this: 300, 30s, 5m, 2h, 1d or inf.")]
Windows = Annotated[
    list[str], Parameter(help="An occurrence lasts less than this: 300, 30s, 5m, 2h, 1d or inf. Repeat it for more.")
]
Episodes = Annotated[
    list[_Parsed], Parameter(converter=_episodes, help="An episode, such as 'A -> {B, C}'. Repeat it for more.")
]
MeasureFlag = Annotated[MeasureName, Parameter(help="What a support counts.")]
MinGap = Annotated[str | None, Parameter(help="The least time between consecutive steps of a serial episode.")]
MaxGap = Annotated[str | None, Parameter(help="The most time between consecutive steps of a serial episode.")]
Threads = Annotated[
    OptionalWhole, Parameter(help="Use at most this many threads. The default is all cores.", group=_RESOURCES)
]
Resources = Annotated[ResourceOptions, Parameter(name="*", group=_RESOURCES)]
Reading = Annotated[_ReadFlags, Parameter(name="*")]
Output = Annotated[OutputOptions, Parameter(name="*", group=_OUTPUT)]

READ_AS_IS = _ReadFlags()
THIS_MACHINE = ResourceOptions()
TO_SCREEN = OutputOptions()


def limit_threads(threads: int | None) -> None:
    """Pass `--threads` on to Polars, which reads its limit once, when it is imported."""
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(whole_number(threads, "--threads"))


def scan_log(files: list[str], reading: ReadOptions, threads: int | None) -> "ScannedLog":
    """The log, not yet read. Call it before any other public function, whose first use imports Polars."""
    limit_threads(threads)
    return epimine.scan(files, **asdict(reading))


def open_log(files: list[str], reading: ReadOptions, resources: ResourceOptions) -> "AbstractContextManager[OpenLog]":
    """As `scan_log`, for a command that may ask several questions of a log in partitions."""
    log = scan_log(files, reading, resources.threads)
    from epimine.api.inputs import opened

    return opened(log, **asdict(resources))
