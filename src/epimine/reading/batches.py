"""Reading a log as it arrives, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from epimine.log.batch import EventBatch
from epimine.log.options import ReadOptions
from epimine.reading.account import debounce_note
from epimine.reading.reader import BATCH_BYTES, Reader
from epimine.reading.shaping.one_pass import OnePassShaper
from epimine.reading.shaping.options import shaping_flags
from epimine.runtime.messages import warn


def batches(
    source: Any,
    options: ReadOptions,
    *,
    need_time: bool = True,
    batch_bytes: int = BATCH_BYTES,
    on_bad_row: Callable[[str], None] | None = None,
    keep_columns: Sequence[str] = (),
) -> Iterator[EventBatch]:
    """The events that `read` would keep, in the order of their rows, neither sorted nor merged.

    No batch is empty, a row's events are never split between two, and `rows` does not depend on where batches end.
    Each comes from about `batch_bytes` of input, or from the whole lines that a slow pipe has delivered. `source` is
    anything that `read` takes, which includes a binary file and an iterator of bytes.

    Without `need_time`, times are read only if an option needs them. `on_bad_row` gets the message
    for each bad row, and reading goes on. Dates that the rows so far leave ambiguous are refused. Options such as
    `debounce` need rows in time order. A `Reader` also gives the totals at the end.
    """
    yield from batches_of(
        Reader(
            source,
            options,
            need_time=need_time,
            batch_bytes=batch_bytes,
            on_bad_row=on_bad_row,
            keep_columns=keep_columns,
            on_note=warn,
        )
    )


def batches_of(reader: Reader, *, to_the_end: bool = False) -> Iterator[EventBatch]:
    """As `batches`, for a caller that wants the reader's account afterwards.

    `to_the_end` is for one that answers only then: the last batch has the clock that `read` would give.
    """
    options = reader.options
    events = _shaped(reader) if shaping_flags(options) or options.debounce is not None else reader
    yield from _ending_on_the_last_clock(events, reader) if to_the_end and not options.in_order else events
    if to_the_end and options.debounce is not None:
        reader.clock.ticks(options.debounce, "--debounce")
    if reader.counts.bad_rows and not reader.is_live:
        warn(reader.counts.bad_rows_note)


def _shaped(reader: Reader) -> Iterator[EventBatch]:
    shaper = OnePassShaper(reader.options)
    for batch in reader:
        if events := shaper.take(batch):
            yield events
    account = reader.account
    shaper.use_clock(reader.clock)
    if account.extremes and (rest := shaper.finish(account.extremes[-1])):
        yield rest
    for text in account.limit_notes(shaper.outside_limits):
        warn(text)
    note_dropped(shaper.debounced)


def _ending_on_the_last_clock(source: Iterable[EventBatch], reader: Reader) -> Iterator[EventBatch]:
    """Rows that are left out, after the last event, can still make the tick finer."""
    last = None
    for batch in source:
        if last is not None:
            yield last
        last = batch
    if last is not None and last.times is not None:
        yield last.on_clock(reader.clock)


def note_dropped(events: int) -> None:
    if events:
        warn(debounce_note(events))
