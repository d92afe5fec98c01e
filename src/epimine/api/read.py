"""`read` and `scan`: a user's files or table as a log."""

from typing import Any, Unpack, cast

from epimine.api.options import ColumnNames, ReadKeywords, only, public, with_parameters_of
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions, as_texts
from epimine.reading.scanned import ScannedLog
from epimine.runtime.forks import refuse_if_forked
from epimine.runtime.messages import warn


@public
def scan(source: Any, *, keep_columns: ColumnNames | None = None, **reading: Unpack[ReadKeywords]) -> ScannedLog:
    """A log that is not read yet. Every function takes it, and checks its own options before it reads.

    `mine`, `count` and `rules` can take it in partitions, with `memory=` or `client=`. The parameters are those of
    `read`.

    Examples
    --------
    >>> log = epimine.scan("examples/alarms.csv", by="site")
    >>> epimine.count(log, "Site down", window="5m", measure="groups")["support"].item()
    8
    """
    refuse_if_forked()
    return ScannedLog(source, ReadOptions(**only(ReadKeywords, reading)), tuple(as_texts(keep_columns, "keep_columns")))


@with_parameters_of(scan)
def read(*arguments: Any, **options: Any) -> EventLog:
    """Read a log. Every row becomes an event, is left out as the options ask, or raises `EpimineError`.

    The log's `origin.notes` say what was chosen, merged or left out. Files too large for this machine's memory are
    left where they are, as by `scan`.

    Parameters
    ----------
    source
        A path, a glob, "-" for standard input, a binary file, a Polars, pandas or Arrow table, or a list of these.
    keep_columns
        More columns to keep, for `target_where` and `EventLog.events_where`.
    **reading
        The options of `epimine.log.options.ReadOptions`. `time`, `event` and `by` name the columns of times, types
        and groups, and `where`, `start` and `end` choose rows. One text may stand for a list, and a number, datetime
        or timedelta for text.

    Examples
    --------
    >>> epimine.read({"second": [1, 2, 7], "alarm": ["A", "B", "A"]}, time="second", event="alarm")
    <EventLog: 3 events of 2 types, from 1 to 7>
    >>> len(epimine.read("examples/alarms.csv", by="site", where="alarm=Site down"))
    105
    """
    log = scan(*arguments, **options)
    if log.fits:
        return log.loaded
    warn("The log is too large for this machine's memory. `mine`, `count` and `rules` will read it in partitions.")
    return cast(EventLog, log)
