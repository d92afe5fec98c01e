"""What a live run says on standard error: each kind of trouble as it comes, and the count of all at the end."""

import time
from collections.abc import Callable

from epimine.runtime.messages import counted, note, warn

_NAMED_AT_ONCE = 20
_SECONDS_BETWEEN_COUNTS = 5.0
FIRST_REMARKS_SECONDS = 5.0
_LONGEST_BETWEEN_REMARKS = 3600.0
_SORT_THE_ROWS = "Give the rows of all groups in time order, or a longer --lateness."


class Omissions:
    """Things of one kind that were left out. The first are named one by one, and a flood only now and then."""

    def __init__(self, noun: str, mend: str = "") -> None:
        self.noun, self._mend = noun, mend
        self.count = self._reported = 0
        self.latest, self._due = "", 0.0

    def add(self, count: int, message: str) -> None:
        self.count, self.latest = self.count + count, message
        if self.count - count < _NAMED_AT_ONCE:
            self._reported, self._due = self.count, time.monotonic() + _SECONDS_BETWEEN_COUNTS
            what = counted(count, self.noun) if count > 1 else f"a {self.noun}"
            warn(f"Left out {what}. {message} {self._mend}".rstrip())

    def report_flood(self) -> None:
        if self.count > self._reported and time.monotonic() >= self._due:
            self._reported, self._due = self.count, time.monotonic() + _SECONDS_BETWEEN_COUNTS
            warn(f"Left out {counted(self.count, self.noun)} so far. A recent one: {self.latest}")


class LiveReport:
    def __init__(self) -> None:
        self.events = self.results = self._losses = 0
        self.bad, self.stray = Omissions("bad row"), Omissions("stray row")
        self.late = Omissions("late row", "--lateness waits for such rows.")
        self.forgotten = Omissions(
            "forgotten group", f"It returned in time to match its earlier events, which are gone. {_SORT_THE_ROWS}"
        )
        self._kinds = (self.bad, self.late, self.stray, self.forgotten)
        self._between_remarks = FIRST_REMARKS_SECONDS
        self._remarks_due = time.monotonic() + self._between_remarks

    def add_loss(self, cause: str) -> None:
        self._losses += 1
        warn(f"{cause} Any rows of it that had not been read are lost.")

    def warn_of_unnamed_groups(self) -> None:
        warn(f"Rows go back to a time whose groups are forgotten, and any that return start afresh. {_SORT_THE_ROWS}")

    def now_and_then(self, remarks: Callable[[], list[str]]) -> None:
        for kind in self._kinds:
            kind.report_flood()
        if time.monotonic() >= self._remarks_due:
            self._between_remarks = min(4 * self._between_remarks, _LONGEST_BETWEEN_REMARKS)
            self._remarks_due = time.monotonic() + self._between_remarks
            for remark in remarks():
                warn(remark)

    def at_the_end(self, result_noun: str, remarks: list[str]) -> None:
        for remark in remarks:
            warn(remark)
        total = f"Read {counted(self.events, 'event')} and raised {counted(self.results, result_noun)}."
        troubles = [f"Left out {counted(kind.count, kind.noun)}." for kind in self._kinds if kind.count]
        if self._losses:
            troubles.append(f"Lost any unread rows of {counted(self._losses, 'rotated file')}.")
        if troubles:
            warn(" ".join([total, *troubles]))
        elif self.events:
            note(total)
