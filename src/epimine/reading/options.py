"""The options that describe a user's data. They are the keywords of `read` and the flags of every command."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a log.

    Parameters
    ----------
    time
        The column of times.
    """

    time: list[str] | None = None
