"""`read` and `scan`: a user's files or table as a log."""

from collections.abc import Sequence
from typing import Any, cast

from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions, as_texts
from epimine.reading.scanned import ScannedLog
from epimine.runtime.forks import refuse_if_forked
from epimine.runtime.messages import warn


def read(source: Any, *, keep_columns: str | Sequence[str] | None = None, **options: Any) -> EventLog:
    """Read a log. Every row becomes an event, is left out as the options ask, or raises `EpimineError`.

    `source` is a path, a glob, "-" for standard input, a binary file, a Polars, pandas or Arrow table, or a list of
    these. The options are those of `epimine.log.options.ReadOptions`, such as `time`, `event` and `by`: one text
    may stand for a list, and a number, datetime or timedelta for text. `keep_columns` names more columns to keep,
    for `EventLog.events_where`. The log's `origin.notes` say what was chosen, merged or left out.

    Files too large for this machine's memory are left where they are, as by `scan`.
    """
    log = scan(source, keep_columns=keep_columns, **options)
    if log.fits:
        return log.loaded
    warn("The log is too large for this machine's memory. `mine`, `count` and `rules` will read it in partitions.")
    return cast(EventLog, log)


def scan(source: Any, *, keep_columns: str | Sequence[str] | None = None, **options: Any) -> ScannedLog:
    """As `read`, but nothing is read yet: for `mine`, `count` and `rules` with `memory=` or `client=`."""
    refuse_if_forked()
    return ScannedLog(source, ReadOptions.of(**options), tuple(as_texts(keep_columns, "keep_columns")))
