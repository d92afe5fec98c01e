"""The episodes of the page, and the one window that its other sections share."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from epimine.counting.scope import Scope
from epimine.log.eventlog import EventLog
from epimine.results.inspection import suggest_windows
from epimine.significance.summary import summary_table

HEADLINES = 5


@dataclass(frozen=True)
class Summary:
    """The search runs when it is first needed. Without a scope, the user gave no window."""

    log: EventLog
    scope: Scope | None
    top: int
    threads: int

    @cached_property
    def found(self) -> tuple[pl.DataFrame, bool]:
        """The rows of `summarize`, and whether there are more."""
        return summary_table(self.log, self.scope, self.top, self.threads)

    @cached_property
    def window(self) -> int | None:
        """In ticks: the user's, or the longest of the strongest episodes, or one that holds a few events."""
        if self.scope:
            return self.scope.window
        rows, _ = self.found
        if len(rows):
            return max(self.log.clock.ticks(window, "--window") for window in rows["window"][:HEADLINES])
        return max(suggest_windows(self.log)[:2], default=1)

    @property
    def typed_window(self) -> str:
        return "inf" if self.window is None else self.log.clock.describe(self.window)
