"""Options that several commands share."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from epimine.errors import whole_number
from epimine.reading.options import ReadOptions

if TYPE_CHECKING:
    from epimine.log.eventlog import EventLog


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


Files = Annotated[list[str], Parameter(name="FILE", help="Logs to read: paths, globs, or - for standard input.")]
Window = Annotated[str, Parameter(help="An occurrence lasts less than this: 300, 30s, 5m, 2h, 1d or inf.")]
Episodes = Annotated[list[str], Parameter(help="An episode, such as 'A -> {B, C}'. Repeat it for more.")]
MeasureName = Literal["windows", "minimal", "disjoint", "head", "groups"]
Measure = Annotated[MeasureName, Parameter(help="What a support counts.")]
MinGap = Annotated[str | None, Parameter(help="The least time between consecutive steps of a serial episode.")]
MaxGap = Annotated[str | None, Parameter(help="The most time between consecutive steps of a serial episode.")]
Threads = Annotated[int | None, Parameter(help="Use at most this many threads. The default is all cores.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading", sort_key=8))]
Output = Annotated[OutputOptions, Parameter(name="*", group=Group("Output", sort_key=9))]

READ_AS_IS = ReadOptions()
TO_SCREEN = OutputOptions()


def limit_threads(threads: int | None) -> None:
    """Pass `--threads` on to Polars, which reads its limit once, when it is imported."""
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(whole_number(threads, "--threads"))


def read_log(files: list[str], reading: ReadOptions, threads: int | None = None, **more: Any) -> "EventLog":
    limit_threads(threads)
    from epimine.reading.read import read

    return read(files, **asdict(reading), **more)
