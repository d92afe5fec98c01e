"""`inspect`: what was read and how, and windows worth trying."""

from typing import Any, Unpack

import polars as pl

from epimine.api.inputs import require_log
from epimine.api.options import ReadKeywords, public
from epimine.api.read import scan
from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog
from epimine.reading.scanned import ScannedLog
from epimine.results.inspection import inspection_table


@public
def inspect(log: Any, **reading: Unpack[ReadKeywords]) -> pl.DataFrame:
    """How a log was read and what it holds, as text in the columns topic, item and value.

    The topics are input, log, type (the commonest), window (those worth trying) and note.

    Parameters
    ----------
    log
        A log, or anything that `read` takes.
    **reading
        As in `read`, for a source that is not a log yet.

    Examples
    --------
    >>> epimine.inspect("examples/alarms.csv", by="site").filter(item="groups").rows()
    [('log', 'groups', '8')]
    """
    if not isinstance(log, EventLog | ScannedLog):
        log = scan(log, **reading)
    elif reading:
        raise EpimineError(f"The log has been read already, so {', '.join(reading)} cannot apply. Give them to read.")
    return inspection_table(require_log(log))
