"""Which of the rows that were read are counted: not those that come late, nor those that `--debounce` drops."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.debounce import Debouncer
from epimine.log.options import ReadOptions
from epimine.reading.batches import note_dropped
from epimine.reading.shaping.one_pass import late_row_cause
from epimine.runtime.arrays import Flags
from epimine.runtime.messages import counted, warn
from epimine.streams.arrivals import Arrivals, arrivals_in, backwards_cause
from epimine.streams.plan import LATEST


class Screened(NamedTuple):
    """Events, and what becomes of each."""

    batch: EventBatch
    late: Flags
    kept: Flags  # neither late nor dropped by --debounce

    @property
    def size(self) -> int:
        return len(self.kept)

    def part(self, begin: int, end: int | None = None) -> "Screened":
        return Screened(self.batch.part(begin, end), self.late[begin:end], self.kept[begin:end])

    def arrivals(self, timed: bool) -> Arrivals:
        return arrivals_in(_only(self.batch, self.kept), timed)


class Screen:
    """Judges events by those that it has been told to `remember`. `timed` says that a limit is in time."""

    def __init__(
        self, reading: ReadOptions, timed: bool, latest: int = -LATEST, debounce: Sequence[Sequence[Any]] = ()
    ) -> None:
        self._timed, self._latest = timed, latest
        self.debouncer = None if reading.debounce is None else Debouncer(reading.debounce, debounce)
        self._late_rows = self._debounced = 0

    def to_plain(self) -> dict[str, Any]:
        """The keywords with which a new screen goes on."""
        return {"latest": self._latest, "debounce": self.debouncer.latest if self.debouncer else []}

    def judge(self, batch: EventBatch) -> Screened:
        late, is_chatter = np.zeros((2, len(batch)), np.bool_)
        if self._timed:
            times = arrivals_in(batch, timed=True).times
            late = times < np.maximum(np.maximum.accumulate(times), self._latest)
        if self.debouncer:
            in_order = ~late
            is_chatter[in_order], late[in_order], _ = self.debouncer.judge(_only(batch, in_order))
        return Screened(batch, late, ~late & ~is_chatter)

    def remember(self, events: Screened) -> None:
        late = int(np.count_nonzero(events.late))
        self._late_rows += late
        self._debounced += events.size - late - int(np.count_nonzero(events.kept))
        if self._timed:
            self._latest = max(self._latest, int(arrivals_in(events.batch, timed=True).times.max()))
        if self.debouncer:
            self.debouncer.remember(_only(events.batch, ~events.late))

    def late_error(self, batch: EventBatch) -> EpimineError:
        """For a batch whose first event is late."""
        cause = late_row_cause(batch.rows[0])
        if self._timed:
            earlier_by = self._latest - int(arrivals_in(batch, timed=True).times[0])
            cause = f"The time in row {batch.rows[0]:,} {backwards_cause(earlier_by)}"
        return EpimineError(f"{cause} --skip-bad-rows leaves such rows out.")

    def report(self) -> None:
        note_dropped(self._debounced)
        if self._late_rows:
            warn(f"Left out {counted(self._late_rows, 'late row')}, with a time earlier than that of a row before.")


def refuse_newest_first(batch: EventBatch) -> None:
    """Given the first batch of a file or pipe. Counted in the order of its rows, every sequence would be reversed."""
    if (times := batch.times) is None or (times[1:] > times[:-1]).any():
        return
    if np.count_nonzero(times[1:] < times[:-1]) >= 2:
        raise EpimineError(
            f"The times of {batch.source} only fall, and `stream` takes items in the order of their rows. "
            "Sort the rows, oldest first."
        )


def _only(batch: EventBatch, wanted: Flags) -> EventBatch:
    return batch if wanted.all() else batch.take(wanted)
