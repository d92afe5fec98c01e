"""Reading a log as it arrives, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Duration
from epimine.log.debounce import Debouncer
from epimine.log.options import ReadOptions
from epimine.reading.account import debounce_note
from epimine.reading.reader import BATCH_BYTES, Reader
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

    Without `need_time`, times are read only if `start`, `end` or `debounce` needs them. `on_bad_row` gets the message
    for each bad row, and reading goes on. Dates that the rows so far leave ambiguous are refused. `debounce` needs
    rows in time order: leave it out of `options` to sort first. A `Reader` also gives the totals at the end.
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
    debounce = reader.options.debounce
    kept = reader if debounce is None else _debounced(reader, debounce)
    yield from _ending_on_the_last_clock(kept, reader) if to_the_end else kept
    if to_the_end and debounce is not None:
        reader.clock.ticks(debounce, "--debounce")
    if reader.counts.bad_rows and not reader.is_live:
        warn(reader.counts.bad_rows_note)


def _ending_on_the_last_clock(source: Iterable[EventBatch], reader: Reader) -> Iterator[EventBatch]:
    """Rows that are left out, after the last event, can still make the tick finer."""
    last = None
    for batch in source:
        if last is not None:
            yield last
        last = batch
    if last is not None and last.times is not None:
        yield last.on_clock(reader.clock)


def _debounced(source: Iterable[EventBatch], gap: Duration) -> Iterator[EventBatch]:
    debouncer, dropped = Debouncer(gap), 0
    for batch in source:
        is_late, is_chatter = debouncer.judge(batch)
        if is_late.any():
            raise EpimineError(late_row_cause(batch.rows[is_late.argmax()]))
        debouncer.remember(batch)
        dropped += int(is_chatter.sum())
        if not is_chatter.all():
            yield batch.take(~is_chatter)
    note_dropped(dropped)


def late_row_cause(row: int) -> str:
    return (
        f"Row {row:,} is earlier than one of its type before it, and --debounce needs a stream in time order. "
        "Sort the rows first."
    )


def note_dropped(events: int) -> None:
    if events:
        warn(debounce_note(events))
