"""A live input, read on a thread of its own so that a pause in it can be noticed."""

import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.eventlog import Layout
from epimine.log.options import ReadOptions
from epimine.reading.reader import Reader
from epimine.reading.sources import Source, list_sources
from epimine.runtime.messages import note, warn

POLL_SECONDS = 0.01
_BATCH_BYTES = 2 << 20
_TAIL_BYTES = 256
_READ_ONLY_WHOLE = re.compile(rb"PAR1|PK\x03\x04|\xd0\xcf\x11\xe0|\s*\[\s*\{")  # Parquet, zip, Excel, a JSON array


@dataclass(frozen=True)
class Position:
    """How far an input has been read. It is known again by its first event, whether it is a file or a pipe."""

    first_event: list[Any]
    row: int
    inode: int | None = None  # of a file, to find it after it has been renamed
    header: str | None = None  # of a table, for a successor that has none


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
            return self._read(size)
        finally:
            self.waiting_since = None

    def _read(self, size: int) -> bytes:
        if hasattr(self._stream, "read"):
            return getattr(self._stream, "read1", self._stream.read)(size)
        return next((chunk for chunk in self._stream if chunk), b"")


class _GrowingFile(_Pipe):
    """A file that ends only when another has taken its name, or when it has been emptied."""

    def __init__(self, path: str, file: BinaryIO, stopped: threading.Event) -> None:
        super().__init__(path, file)
        self._stopped, self._tail = stopped, b""

    def fileno(self) -> int:
        raise OSError("the system would call a file ready to read even at its end")

    def _read(self, size: int) -> bytes:
        file = self._stream
        while not self._stopped.is_set():
            is_replaced = self._is_replaced()  # asked first, so that the old file's last lines are not missed
            file.seek(-len(self._tail), os.SEEK_CUR)
            data = file.read(len(self._tail) + size)
            if not data.startswith(self._tail):
                break
            if not self._tail and _READ_ONLY_WHOLE.match(data):
                raise EpimineError(f"{self.name} is not written line by line, so it cannot grow. Leave out --follow.")
            chunk, self._tail = data[len(self._tail) :], data[-_TAIL_BYTES:]
            if chunk or is_replaced:
                return chunk
            time.sleep(POLL_SECONDS)
        return b""

    def _is_replaced(self) -> bool:
        """A writer may go on with the old file until it has written to the new one."""
        try:
            named = os.stat(self.name)
        except OSError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(self._stream.fileno()))


class Feed:
    """The batches of one source that come after `position`, each with the position that it reaches."""

    def __init__(
        self,
        source: Any,
        options: ReadOptions,
        *,
        follow: bool,
        position: Position | None,
        keep_columns: Sequence[str],
        on_bad_row: Callable[[str], None],
    ) -> None:
        sources = list_sources(source)
        if len(sources) > 1:
            raise EpimineError(f"`watch` reads one log, not {len(sources)}. Merge their rows in time order first.")
        self._source, self._options, self._position = sources[0], options, position
        self._saved = position
        self._is_file = self._source.path is not None and os.path.isfile(self._source.path)
        self._follow, self._keep_columns, self._on_bad_row = follow and self._is_file, keep_columns, on_bad_row
        self._pipe: _Pipe | None = None
        self._results: queue.Queue[Any] = queue.Queue(2)
        self._stopped = threading.Event()

    def arrivals(self) -> Iterator[tuple[EventBatch, Position] | float]:
        """Each batch as it is read and, between them, for how many seconds the writer has been silent."""
        threading.Thread(target=self._work, name="epimine-feed", daemon=True).start()
        try:
            while True:
                since = self._pipe and self._pipe.waiting_since  # asked first: a batch may be on its way till then
                silence = time.monotonic() - since if since else 0.0
                try:
                    result = self._results.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    result = silence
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
            for result in self._files() if self._is_file else self._stream(self._source):
                if self._stopped.is_set():
                    return
                self._results.put(result)
            self._results.put(None)
        except OSError as error:
            self._results.put(EpimineError(f"Cannot read {self._source.name}: {error.strerror or error}."))
        except BaseException as error:
            self._results.put(error)

    def _stream(self, source: Source) -> Iterator[tuple[EventBatch, Position]]:
        with nullcontext(source.stream) if source.path is None else open(source.path, "rb", buffering=0) as stream:
            if stream is getattr(sys.stdin, "buffer", None):
                stream = getattr(stream, "raw", stream)  # a thread that waits in its buffer would crash Python's exit
            self._pipe = None if stream is None else _Pipe(source.name, stream)
            yield from self._read(self._pipe or source.table)

    def _files(self) -> Iterator[tuple[EventBatch, Position]]:
        path = str(self._source.path)
        if self._position and self._position.inode not in (None, os.stat(path).st_ino):
            yield from self._renamed(path, self._position)
        while not self._stopped.is_set():
            with open(path, "rb", buffering=0) as file:
                self._pipe = _GrowingFile(path, file, self._stopped) if self._follow else None
                yield from self._read(self._pipe or path, file)
            if not self._follow:
                return
            while not (self._stopped.is_set() or (os.path.isfile(path) and os.path.getsize(path))):
                self._pipe.waiting_since = self._pipe.waiting_since or time.monotonic()  # type: ignore[union-attr]
                time.sleep(POLL_SECONDS)
            if not self._stopped.is_set():
                note(f"{path} was rotated. Reading the new file.")

    def _renamed(self, path: str, position: Position) -> Iterator[tuple[EventBatch, Position]]:
        """The rest of the file that had this name when the checkpoint was saved."""
        folder, name = os.path.split(os.path.realpath(path))
        for entry in os.scandir(folder):
            if entry.inode() == position.inode and entry.is_file() and entry.name.startswith(name.split(".")[0]):
                note(f"{path} was rotated. Reading the rest of {entry.name} first.")
                with open(entry.path, "rb", buffering=0) as file:
                    yield from self._read(entry.path, file)

    def _read(self, source: Any, file: BinaryIO | None = None) -> Iterator[tuple[EventBatch, Position]]:
        before, options = self._position, replace(self._options, debounce=None)
        if file and before and before.header and not options.header and self._lacks_header(file, before.header):
            options = replace(options, header=before.header)
        reader = Reader(
            source,
            options,
            batch_bytes=_BATCH_BYTES,
            on_bad_row=self._on_bad_row,
            keep_columns=self._keep_columns,
            on_note=note,
        )
        position = None
        for batch in reader:
            if position is None:
                inode = os.fstat(file.fileno()).st_ino if file else None
                position = Position(_first_event(batch), 0, inode, _header_of(reader.origin.layouts[0]))
                if before and before.first_event == position.first_event:
                    position = replace(position, row=before.row)
                elif before and before is self._saved:
                    warn(
                        f"{self._source.name} does not begin as it did at the checkpoint, so all its rows count as new."
                    )
            if batch.rows[-1] > position.row:
                batch = batch if batch.rows[0] > position.row else batch.filter(batch.rows > position.row)
                position = replace(position, row=int(batch.rows[-1]))
                yield batch, position
            self._position = position

    def _lacks_header(self, file: BinaryIO, header: str) -> bool:
        """Whether a file's first lines name under half of the columns. It waits for a followed file's first line."""
        while b"\n" not in (head := file.read(4096)) and len(head) < 4096 and self._follow:
            if self._stopped.wait(POLL_SECONDS):
                break
            file.seek(0)
        file.seek(0)
        names, words = header.split(","), re.split(r'\s*[,;|\t\n"]\s*', head.decode("utf-8-sig", errors="replace"))
        return 2 * len({*names} & {*words}) < len(names) and b"\0" not in head


def _first_event(batch: EventBatch) -> list[Any]:
    assert batch.times is not None
    group = None if batch.groups is None else batch.groups[0]
    return [int(batch.rows[0]), str(int(batch.times[0]) * batch.clock.tick), batch.types[0], group]


def _header_of(layout: Layout) -> str | None:
    is_delimited = layout.form.startswith("a table with") and not any("," in name for name in layout.columns)
    return ",".join(layout.columns) if is_delimited else None
