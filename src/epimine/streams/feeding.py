"""From files and pipes to a counter."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from epimine.log.batch import EventBatch
from epimine.log.options import ReadOptions, event_options
from epimine.reading.batches import batches_of
from epimine.reading.formats.dna import Bases
from epimine.reading.reader import Reader
from epimine.reading.shaping.one_pass import remembers_events
from epimine.reading.times.settled import Settled
from epimine.runtime.interrupts import uninterrupted
from epimine.runtime.messages import Progress, progress, warn
from epimine.streams.arrivals import has_records, rows_in_range
from epimine.streams.bases import bases_in
from epimine.streams.reporting import Reporter
from epimine.streams.screening import Screen, Screened, refuse_newest_first
from epimine.streams.stream_counter import StreamCounter

_BATCH_BYTES = 4 << 20


def stream_reader(
    source: Any,
    reading: ReadOptions,
    need_time: bool,
    settled: Settled | None,
    on_note: Callable[[str], None] = lambda text: None,
) -> Reader:
    """A stream takes its rows as they come, so no ties are merged."""
    return Reader(
        source,
        replace(reading, ties="row-order", debounce=None if _screen_debounces(reading) else reading.debounce),
        need_time=need_time or reading.reads_times,
        batch_bytes=_BATCH_BYTES,
        settled=settled,
        on_note=on_note,
    )


def _screen_debounces(reading: ReadOptions) -> bool:
    """A checkpoint keeps the screen's state. But debouncing must come before ends, sessions and periods do."""
    return not reading.with_ends and reading.session_gap is None and reading.period is None and not reading.in_order


def can_be_resumed(reading: ReadOptions) -> bool:
    return not remembers_events(reading) and (reading.debounce is None or _screen_debounces(reading))


class StreamFeed:
    """Reads one input into `counter`."""

    def __init__(self, counter: StreamCounter, reading: ReadOptions, reporter: Reporter | None = None) -> None:
        self.counter, self._reading, self._reporter = counter, reading, reporter or Reporter()
        self._screen = Screen(
            reading if _screen_debounces(reading) else replace(reading, debounce=None), counter.plan.timed
        )
        self._shown = Progress(None, None)

    def run(self, source: Any) -> None:
        """Count to the end of the input. If a row stops the work, all rows before it have been counted."""
        self.counter.read_with = event_options(self._reading)
        with closing(self._batches(source)) as batches:
            for batch, _ in batches:
                if isinstance(batch, Bases):
                    self._count_bases(batch)
                else:
                    self._count(self._screen.judge(batch))
        self._finish()

    def _batches(
        self, source: Any, settled: Settled | None = None
    ) -> Generator[tuple[EventBatch | Bases, Settled], None, None]:
        """Each batch, and what the times up to its end have settled."""
        with progress("Counting" if self._reporter.every is None else None) as self._shown:
            if self._reading.tokens == "dna":
                for bases in bases_in(source, self._reading, self.counter.plan.per_group, self.counter.threads > 1):
                    yield bases, Settled()
            else:
                yield from self._event_batches(source, settled)

    def _event_batches(self, source: Any, settled: Settled | None) -> Iterator[tuple[EventBatch, Settled]]:
        reader = stream_reader(source, self._reading, self.counter.plan.timed or self._reporter.timed, settled, warn)
        current = None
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
            items = self.counter.items
            most = min(self.counter.batch_size, self._reporter.items_until_due(items), good - begin)
            coming = events.part(begin, begin + most)
            if self._reporter.is_due_before(coming.batch):
                self._report()
            coming = coming.part(0, self._reporter.events_in_period(coming.batch))
            with uninterrupted():
                self._step(coming)
            begin += coming.size
            self._after_step(items)
        if stops:
            raise self._screen.late_error(events.batch.part(good))

    def _count_bases(self, bases: Bases) -> None:
        while len(bases):
            items = self.counter.items
            with uninterrupted():
                taken = self._step_in_bases(bases)
            bases = bases.take(slice(taken, None))
            self._after_step(items)

    def _step_in_bases(self, bases: Bases) -> int:
        """Count as many of the first as take a moment, and return their number."""
        most = min(self.counter.prepare_for_bases(len(bases)), self._reporter.items_until_due(self.counter.items))
        self._add_bases(some := bases.take(slice(most)))
        return len(some)

    def _add_bases(self, bases: Bases) -> None:
        self.counter.add_bases(bases)

    def _after_step(self, items_before: int) -> None:
        self._shown.advance(detail=f"{self.counter.items:,} items")
        if self.counter.items > items_before and self._reporter.is_due_after(self.counter.items):
            self._report()

    def _report(self) -> None:
        self._reporter.report(self.counter)

    def _step(self, events: Screened) -> None:
        self._screen.remember(events)
        self._reporter.remember(events.batch)
        self.counter.add(events.arrivals(self.counter.plan.timed))
        if has_records(self._reading):
            groups = events.batch.groups
            self.counter.close_groups(but="" if groups is None else groups[-1])
