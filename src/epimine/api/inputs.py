"""What the public functions share in taking their arguments."""

from typing import Any

from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog


def require_log(log: Any) -> EventLog:
    """The log in memory, or a pointer to `read` for a caller who passed a path or a table."""
    if not isinstance(log, EventLog):
        raise EpimineError(f"The first argument must be a log, not a {type(log).__name__}. Make one with epimine.read.")
    return log
