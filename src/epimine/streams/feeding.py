"""From files and pipes to a counter."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from epimine.errors import EpimineError, whole_number
from epimine.log.batch import EventBatch
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches_of
from epimine.reading.reader import Reader
from epimine.reading.times.settled import Settled
from epimine.runtime.interrupts import uninterrupted
from epimine.runtime.messages import Progress, note, progress
from epimine.streams.arrivals import has_records, rows_in_range
from epimine.streams.screening import Screen, Screened, refuse_newest_first
from epimine.streams.stream_counter import StreamCounter

CounterCallback = Callable[[StreamCounter], None]

_BATCH_BYTES = 4 << 20


class Reporting(NamedTuple):
    """`report` gets the counter after each `every` items."""

    every: int
    report: CounterCallback

    @classmethod
    def of(cls, every: int | None, report: CounterCallback | None) -> "Reporting | None":
        if every is None and report is None:
            return None
        if every is None or report is None:
            raise EpimineError("every= and report= go together: report is called with the counter after so many items.")
        return cls(whole_number(every, "--every"), report)


class StreamFeed:
    """Reads one input into `counter`."""

    def __init__(self, counter: StreamCounter, reading: ReadOptions, reporting: Reporting | None = None) -> None:
        self.counter, self._reading, self._reporting = counter, reading, reporting
        self._screen = Screen(reading, counter.plan.timed)
        self._shown = Progress(None, None)

    def run(self, source: Any) -> None:
        """Count to the end of the input. If a row stops the work, all rows before it have been counted."""
        with closing(self._batches(source)) as batches:
            for batch, _ in batches:
                self._count(self._screen.judge(batch))
        self._finish()

    def _batches(
        self, source: Any, settled: Settled | None = None
    ) -> Generator[tuple[EventBatch, Settled], None, None]:
        """Each batch, and what the times up to its end have settled."""
        reader = Reader(
            source,
            replace(self._reading, debounce=None),  # the screen debounces, since a checkpoint keeps its state
            need_time=self.counter.plan.timed or self._reading.reads_times,
            batch_bytes=_BATCH_BYTES,
            settled=settled,
            on_note=note,
        )
        current = None
        with progress("Counting" if self._reporting is None else None) as self._shown:
            for batch in batches_of(reader):
                if batch.source != current:
                    refuse_newest_first(batch)
                    current = batch.source
                # A time that is out of range fails its batch, so the rows before it go in one of their own.
                if self.counter.plan.timed and 0 < (good := rows_in_range(batch)) < len(batch):
                    yield batch.take(slice(good)), reader.settled
                    yield batch.take(slice(good, None)), reader.settled
                else:
                    yield batch, reader.settled

    def _finish(self) -> None:
        self.counter.count_waiting()
        self._screen.report()

    def _count(self, events: Screened) -> None:
        """In steps that each take a moment, and that end where a report is due."""
        stops = events.late.any() and not self._reading.skip_bad_rows
        good = int(events.late.argmax()) if stops else events.size
        begin = 0
        while begin < good:
            items, step = self.counter.items, self.counter.batch_size
            if self._reporting:
                step = min(step, self._reporting.every - items % self._reporting.every)
            with uninterrupted():
                self._step(events.part(begin, min(begin + step, good)))
            begin += step
            self._shown.advance(detail=f"{self.counter.items:,} items")
            if self._reporting and self.counter.items > items and self.counter.items % self._reporting.every == 0:
                self._report()
        if stops:
            raise self._screen.late_error(events.batch.part(good))

    def _report(self) -> None:
        assert self._reporting
        self._reporting.report(self.counter)

    def _step(self, events: Screened) -> None:
        self._screen.remember(events)
        self.counter.add(events.arrivals(self.counter.plan.timed))
        if has_records(self._reading):
            groups = events.batch.groups
            self.counter.close_groups(but="" if groups is None else groups[-1])
