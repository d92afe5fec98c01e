"""A live input, read on a thread of its own so that a pause in it can be noticed."""

import json
import os
import queue
import re
import sys
import threading
import time
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

from epimine.errors import EpimineError
from epimine.live.report import LiveReport
from epimine.live.rotated_names import list_files
from epimine.live.rotation import POLL_SECONDS, FilePosition, RotatedLog
from epimine.log.batch import EventBatch
from epimine.log.eventlog import SourceSchema
from epimine.log.options import ReadOptions
from epimine.reading.reader import LeftOut, Reader
from epimine.reading.resuming import CHUNK_BYTES, Bookmark, is_appendable
from epimine.reading.sources import Source, list_sources
from epimine.reading.text import shown
from epimine.reading.times.settled import Settled
from epimine.runtime.messages import warn

_FIRST_EVENTS = 256


@dataclass(frozen=True)
class LiveInput:
    source: Any
    options: ReadOptions
    follow: bool = False
    keep_columns: Sequence[str] = ()
    may_lack: Sequence[str] = ()  # columns that are named by the options or kept, but need not be there


@dataclass(frozen=True)
class Position:
    """How far an input has been read. A file of lines is known again by its bytes, any other by its first events."""

    row: int = 0
    first_events: tuple[int, ...] = ()  # their checksums
    file: FilePosition | None = None
    header: str | None = None  # of a table, for a later file that has none
    settled: Settled = Settled()  # noqa: RUF009  # about the times, as a reader must have it at the file's first row

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Position":
        file = record["file"]
        if file is not None:
            earlier = None if file["earlier"] is None else tuple(file["earlier"])
            tuples = {
                "earlier": earlier,
                "bookmark": Bookmark(*file["bookmark"]),
                "first_lines": (*file["first_lines"],),
            }
            file = FilePosition(**file | tuples)
        settled = Settled.from_json(record["settled"])
        return cls(record["row"], tuple(record["first_events"]), file, record["header"], settled)


class Arrival(NamedTuple):
    batch: EventBatch | None  # None where only the position has moved
    position: Position


def checksum_of(row: int, time: str, type_name: str, group: str | None) -> int:
    return zlib.crc32(json.dumps([row, time, type_name, group]).encode())


class _Pipe:
    """A stream that tells since when it has been waiting for its writer."""

    def __init__(self, name: str, stream: Any) -> None:
        self.name, self._stream = name, stream
        self.waiting_since: float | None = None

    def fileno(self) -> int:
        if not hasattr(self._stream, "fileno"):
            raise OSError("not a file of the system's")
        return self._stream.fileno()

    def read(self, size: int) -> bytes:
        self.waiting_since = time.monotonic()
        try:
            if hasattr(self._stream, "read"):
                return getattr(self._stream, "read1", self._stream.read)(size)
            return next((chunk for chunk in self._stream if chunk), b"")
        finally:
            self.waiting_since = None


class _NamedChunks:
    """Chunks of bytes under the name of their file, whose suffix may tell the format."""

    def __init__(self, name: str, chunks: Iterator[bytes]) -> None:
        self.name, self._chunks = name, chunks

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        return next(self._chunks)


class Feed:
    """The batches of one input that come after `position`, each with the position that it reaches.

    If it `is_resumable`, a later run may go on with the input, so a last line that has no end is left to that.
    """

    def __init__(self, log: LiveInput, position: Position, report: LiveReport, *, is_resumable: bool) -> None:
        self._log, self._position, self._report = log, position, report
        self._source = _only_source(log.source, position)
        path = self._source.path
        self._can_grow = False
        if path is not None and (log.follow or is_resumable) and (os.path.isfile(path) or not os.path.exists(path)):
            self._can_grow = _is_appendable(path, log.follow)
            if log.follow and not self._can_grow:
                raise EpimineError(f"{path} is not written line by line, so it cannot grow. Leave out --follow.")
        self._waiter: _Pipe | RotatedLog | None = None
        self._first_events: tuple[int, ...] = ()
        self._lacking: list[str] = []
        self._results: queue.Queue[Arrival | LeftOut | BaseException | None] = queue.Queue(2)
        self._stopped = threading.Event()

    def arrivals(self) -> Generator[Arrival | LeftOut | float, None, None]:
        """The batches, the times of rows left out and, between them, for how many seconds the writer is silent."""
        threading.Thread(target=self._work, name="epimine-feed", daemon=True).start()
        try:
            while True:
                since = self._waiter and self._waiter.waiting_since  # asked first: a batch may be on its way till then
                silence = time.monotonic() - since if since else 0.0
                try:
                    result = self._results.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    yield silence
                    continue
                if result is None:
                    return
                if isinstance(result, BaseException):
                    raise result
                yield result
        finally:
            self._stopped.set()
            with suppress(queue.Empty):
                while True:
                    self._results.get_nowait()

    def _work(self) -> None:
        try:
            with closing(self._growing_file() if self._can_grow else self._stream()) as arrivals:
                for arrival in arrivals:
                    if self._stopped.is_set():
                        return
                    self._results.put(arrival)
            self._results.put(None)
        except OSError as error:
            self._results.put(
                EpimineError(f"Cannot read {error.filename or self._source.name}: {error.strerror or error}.")
            )
        except BaseException as error:
            self._results.put(error)

    def _stream(self) -> Generator[Arrival, None, None]:
        """A pipe, a table, or a file that is read once as it stands."""
        source = self._source
        is_pipe = source.path is not None and not os.path.isfile(source.path)
        with open(str(source.path), "rb", buffering=0) if is_pipe else nullcontext(source.stream) as stream:
            if stream is getattr(sys.stdin, "buffer", None):
                stream = getattr(stream, "raw", stream)  # a thread that waits in its buffer would crash Python's exit
            self._waiter = None if stream is None else _Pipe(source.name, stream)
            reader = self._reader(self._waiter or source.path or source.table, self._log.options)
            self._position = replace(self._position, file=None)
            for batch in self._unhandled(reader):
                self._position = self._position_after(batch, reader)
                yield Arrival(batch, self._position)

    def _growing_file(self) -> Generator[Arrival, None, None]:
        path, start = str(self._source.path), self._position.file or FilePosition()
        log = self._waiter = RotatedLog(path, start, self._log.follow, self._stopped, self._report.add_loss)
        with closing(log.generations()) as generations:
            for chunks in generations:
                self._position = replace(self._position, file=log.position)
                yield Arrival(None, self._position)
                header, settled = self._position.header, self._position.settled
                if first := next(chunks, b""):
                    reader = self._reader(_NamedChunks(path, chain([first], chunks)), self._options_for(first))
                    for batch in self._unhandled(reader):
                        self._position = replace(self._position_after(batch, reader), file=log.position)
                        yield Arrival(batch, self._position)
                    header, settled = self._header_of(reader), reader.settled
                self._position, self._first_events = Position(header=header, settled=settled), ()

    def _position_after(self, batch: EventBatch, reader: Reader) -> Position:
        """A later run reads the input from its start again, so it is told only what holds for all of the times."""
        found = reader.settled
        settled = replace(
            self._position.settled,
            date_orders=found.date_orders,
            decimal_marks=found.decimal_marks,
            first_year=found.first_year,
        )
        return Position(int(batch.rows[-1]), self._first_events, header=self._header_of(reader), settled=settled)

    def _reader(self, source: Any, options: ReadOptions) -> Reader:
        return Reader(
            source,
            replace(options, debounce=None),
            batch_bytes=CHUNK_BYTES,
            on_bad_row=lambda message: self._report.bad.add(1, message),
            keep_columns=self._log.keep_columns,
            may_lack=self._log.may_lack,
            settled=self._position.settled,
            on_note=warn,
            on_left_out=self._pass_on,
        )

    def _pass_on(self, left_out: LeftOut) -> None:
        """Unless an earlier run has dealt with those rows."""
        if left_out.last_row > self._position.row and not self._stopped.is_set():
            self._results.put(left_out)

    def _unhandled(self, reader: Reader) -> Iterator[EventBatch]:
        """The events that no earlier run has handled. Batches are held while they agree with `first_events`."""
        file, held = self._position.file, []
        expected = () if file is not None and file.bookmark.size else self._position.first_events
        for batch in reader:
            held.append(self._without_lacking(batch, reader.lacking))
            found = _checksums(batch, len(expected))
            if found != expected[: len(found)]:
                warn(f"{self._source.name} does not begin as it did at the checkpoint, so all its rows count as new.")
                self._position, found = replace(self._position, row=0, first_events=()), expected
            expected = expected[len(found) :]
            while held and not expected:
                batch, row = held.pop(0), self._position.row
                self._first_events += _checksums(batch, _FIRST_EVENTS - len(self._first_events))
                if batch.rows[-1] > row:
                    yield batch if batch.rows[0] > row else batch.take(batch.rows > row)

    def _without_lacking(self, batch: EventBatch, lacking: list[str]) -> EventBatch:
        if lacking and lacking != self._lacking:
            warn(
                f"{self._source.name} has no column {' or '.join(map(shown, lacking))}, which the model reads, so no "
                "target can be seen there, nor any other event. Rules may alert during an incident."
            )
        self._lacking = lacking
        if not lacking or batch.columns is None:
            return batch
        present = batch.columns.drop(lacking, strict=False)
        return replace(batch, columns=present if present.width else None)

    def _header_of(self, reader: Reader) -> str | None:
        return next(map(_header_in, reader.account.schemas), self._position.header)

    def _options_for(self, first_lines: bytes) -> ReadOptions:
        """A file whose first lines name under half of the last file's columns goes on under that file's header."""
        options, header = self._log.options, self._position.header
        if options.header or header is None:
            return options
        text = first_lines[:4096].decode(options.encoding, errors="replace").replace("\ufeff", "")
        names, words = header.split(","), re.split(r'\s*[,;|\t\r\n"]\s*', text)
        return replace(options, header=header) if 2 * len({*names} & {*words}) < len(names) else options


def _only_source(source: Any, position: Position) -> Source:
    if position.file is not None and isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if list_files(path).rotated:  # between a renaming and its writer's next line there is no live file
            return Source(path, path=path)
    sources = list_sources(source)
    if len(sources) > 1:
        raise EpimineError(f"`watch` reads one log, not {len(sources)}. Merge their rows in time order first.")
    return sources[0]


def _is_appendable(path: str, follow: bool) -> bool:
    try:
        return is_appendable(path, xml_grows=follow)
    except EpimineError:
        if os.path.exists(path):
            raise
        return True  # it has just been rotated


def _checksums(batch: EventBatch, most: int) -> tuple[int, ...]:
    assert batch.times is not None
    return tuple(
        checksum_of(
            int(batch.rows[place]),
            str(int(batch.times[place]) * batch.clock.tick),
            batch.types[place],
            None if batch.groups is None else batch.groups[place],
        )
        for place in range(min(most, len(batch.rows)))
    )


def _header_in(schema: SourceSchema) -> str | None:
    can_be_given = schema.separator is not None and not any("," in name for name in schema.columns)
    return ",".join(schema.columns) if can_be_given else None
