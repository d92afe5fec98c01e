"""`inspect` and `events`: what was read and how."""

from typing import Any, Unpack

import polars as pl

from epimine.api.inputs import require_log
from epimine.api.options import ReadKeywords, public
from epimine.api.read import scan
from epimine.errors import EpimineError, yes_or_no
from epimine.keywords import flag_of
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.reading.scanned import ScannedLog
from epimine.results.events import TypeLimits, event_table, type_table
from epimine.results.inspection import inspection_table


@public
def inspect(
    log: Any,
    *,
    types: bool = False,
    repeat_within: Duration | None = None,
    fleeting: Duration | None = None,
    standing: Duration | None = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """How a log was read and what it holds, as text in the columns topic, item and value.

    The topics are input, log, type (the commonest), window (those worth trying) and note.

    Parameters
    ----------
    log
        A log, or anything that `read` takes.
    types
        Give a row for each type instead, commonest first, with the columns type, events, share, groups, days and
        repeats. Events that have durations add duration (the median), fleeting, standing and unended.
    repeat_within
        With `types`, a repeat follows its own type in its group by less than this. For dates the default is 1m.
    fleeting
        With `types`, a fleeting event lasts less than this. For dates the default is 5s.
    standing
        With `types`, a standing event lasts at least this long. For dates the default is 24h.
    **reading
        As in `read`, for a source that is not a log yet.

    Examples
    --------
    >>> epimine.inspect("examples/alarms.csv", by="site").filter(item="groups").rows()
    [('log', 'groups', '8')]
    >>> epimine.inspect("examples/alarms.csv", by="site", types=True).columns
    ['type', 'events', 'share', 'groups', 'days', 'repeats']
    """
    limits = TypeLimits(repeat_within, fleeting, standing)
    limits.in_ticks(Clock(blank=True), list(limits.given))
    if yes_or_no(types, "types"):
        return type_table(_loaded(log, reading), limits)
    if limits.given:
        raise EpimineError(f"{flag_of(next(iter(limits.given)))} sets a limit for the table of --types. Add that.")
    return inspection_table(_loaded(log, reading))


@public
def events(log: Any, **reading: Unpack[ReadKeywords]) -> pl.DataFrame:
    """The events as every other function sees them, group by group and in time order.

    The columns are group, time, type, row, file and line, and duration if events have one.

    Parameters
    ----------
    log
        A log, or anything that `read` takes.
    **reading
        As in `read`, for a source that is not a log yet.

    Examples
    --------
    >>> epimine.events([["home", "cart"], ["help"]]).select("group", "time", "type").rows()
    [('1', 1, 'home'), ('1', 2, 'cart'), ('2', 1, 'help')]
    """
    return event_table(_loaded(log, reading))


def _loaded(log: Any, reading: ReadKeywords) -> EventLog:
    if not isinstance(log, EventLog | ScannedLog):
        log = scan(log, **reading)
    elif reading:
        raise EpimineError(f"The log has been read already, so {', '.join(reading)} cannot apply. Give them to read.")
    return require_log(log)
