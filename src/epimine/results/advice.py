"""Why a log can give no result, whatever the window."""

from epimine.keywords import flag_of
from epimine.log.eventlog import EventLog
from epimine.runtime.messages import counted


def why_no_events(log: EventLog) -> str:
    """For a log that has none."""
    rows, options = log.origin.rows, log.origin.options
    if not rows:
        return "The log has no events: its input has no rows."
    filters = [flag_of(name) for name in ("where", "start", "end", "skip_bad_rows") if name in options.given]
    mend = f"Check {' and '.join(filters)}." if filters else "`epimine inspect` shows how it is read."
    return f"The log has no events: of {counted(rows, 'row')}, none was kept. {mend}"


def why_no_types_meet(log: EventLog) -> str | None:
    """Why no window can hold two types, or None if some window can."""
    if not len(log):
        return why_no_events(log)
    if len(log.type_names) == 1:
        return "The log has only one type, so no types can occur together. Check --event and --where."
    changes = (log.types[1:] != log.types[:-1]).nonzero()[0]
    if (log.groups_of(changes) != log.groups_of(changes + 1)).all():
        return "No group has more than one type, so no types can occur together. Check --by."
    return None
