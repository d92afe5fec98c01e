"""Where input comes from: paths, globs, pipes and tables, and the unpacked bytes of each."""

import glob
import io
import os
import select
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from typing import Any

from epimine.errors import EpimineError

# A packed file may unpack to this many bytes, plus this many times its own size.
UNPACKED_ALLOWANCE = 64 << 20
UNPACKED_RATIO = 500

ZIP_MAGIC = b"PK\x03\x04"
_PACKERS = {
    (b"\x1f\x8b",): "gzip",
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): (
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    ),
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): "bz2",
    (b"\xfd7zXZ",): "lzma",
}
_PACKED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip")
_MAGIC_BYTES = 8
# A pipe holds little, so a fast writer's pieces are gathered: until it pauses, and never for long.
_PAUSE_SECONDS = 0.002
_GATHER_SECONDS = 0.025


@dataclass(frozen=True)
class Source:
    """One input: a path, a stream (a binary file or an iterator of bytes), or a table in memory."""

    name: str
    path: str | None = None
    stream: Any = None
    table: Any = None


@dataclass(frozen=True)
class Content:
    """The unpacked bytes of a source."""

    head: bytes  # how they begin; empty only if there are none
    chunks: Iterator[bytes]  # all of them, the head included
    suffix: str  # of the name without .gz and the like, in lower case
    path: str | None  # a regular file that holds exactly these bytes

    def whole(self) -> str | bytes:
        """A path or the bytes, for the formats that are not read from front to back."""
        return self.path or b"".join(self.chunks)


def list_sources(source: Any) -> list[Source]:
    """The inputs that a caller's argument names, in order. A file named twice is read once."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items:
        raise EpimineError("There is nothing to read. Name a file, or - for standard input.")
    if all(isinstance(item, bytes) for item in items):
        return [Source("the input", stream=iter(items))]
    sources: dict[object, Source] = {}
    for place, item in enumerate(items):
        for found in _sources_of(item, "the table" if len(items) == 1 else f"table {place + 1}"):
            sources.setdefault(os.path.realpath(found.path) if found.path else place, found)
    return list(sources.values())


def _sources_of(item: Any, table_name: str) -> list[Source]:
    if isinstance(item, str | os.PathLike):
        name = os.fsdecode(item)
        if name == "-":
            return [Source("standard input", stream=sys.stdin.buffer)]
        return [Source(path, path=path) for path in _paths(name)]
    if isinstance(item, dict) or hasattr(type(item), "columns") or hasattr(type(item), "__arrow_c_stream__"):
        return [Source(table_name, table=item)]
    if hasattr(item, "read") or isinstance(item, Iterator):
        label = getattr(item, "name", None)
        return [Source(label if isinstance(label, str) else "the input", stream=getattr(item, "buffer", item))]
    raise EpimineError(
        f"Cannot read a log from a value of type {type(item).__name__}. "
        "Give a path, a list of paths, a binary file, or a Polars, pandas or Arrow table."
    )


def _paths(name: str) -> list[str]:
    if os.path.isdir(name):
        raise EpimineError(f"{name} is a folder. Name its files, as in '{os.path.join(name, '*.csv')}'.")
    if os.path.exists(name):
        return [name]
    # Brackets are more often part of a folder's name than a pattern.
    for pattern in (name.replace("[", "[[]"), name) if "\0" not in name else ():
        if found := sorted(p for p in glob.glob(os.path.expanduser(pattern), recursive=True) if not os.path.isdir(p)):
            return found
    raise EpimineError(f"No file matches {name}." if "*" in name or "?" in name else f"There is no file {name}.")


def open_content(source: Source, chunk_bytes: int) -> Content:
    """Begin to read a source. What packs it is told from its first bytes, whatever its name."""
    head, chunks = _peek(_chunks(source, chunk_bytes))
    name, path = source.name, source.path if source.path and os.path.isfile(source.path) else None
    packer = next((module for magics, module in _PACKERS.items() if head.startswith(magics)), None)
    if packer:
        packed = _ChunkFile(chunks)
        head, chunks = _peek(_unpack(source.name, import_module(packer).open(packed), packed.tell, chunk_bytes))
        path = None
    elif head.startswith(ZIP_MAGIC):
        whole = path or b"".join(chunks)
        chunks = iter([whole]) if isinstance(whole, bytes) else chunks
        if member := _only_member(source.name, whole):
            name, file, size = member
            head, chunks = _peek(_unpack(source.name, file, lambda: size, chunk_bytes))
            path = None
    stem, suffix = os.path.splitext(name.lower())
    return Content(head, chunks, os.path.splitext(stem)[1] if suffix in _PACKED_SUFFIXES else suffix, path)


def check_unpacked_size(name: str, unpacked: int, packed: int) -> None:
    if unpacked > UNPACKED_ALLOWANCE + UNPACKED_RATIO * packed:
        raise EpimineError(
            f"{name} unpacks to more than the limit of {UNPACKED_ALLOWANCE >> 20} MB plus {UNPACKED_RATIO} times "
            "its size. If you trust it, unpack it first."
        )


def open_zip(name: str, whole: str | bytes) -> Any:
    import zipfile

    try:
        return zipfile.ZipFile(io.BytesIO(whole) if isinstance(whole, bytes) else whole)
    except Exception as error:
        raise _damaged(name, error) from error


def _only_member(name: str, whole: str | bytes) -> tuple[str, Any, int] | None:
    """The name, open file and packed size of the one file in a zip archive; None if the archive is a workbook."""
    with open_zip(name, whole) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return None
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            if not member.filename.endswith(".DS_Store")
        ]
        if len(members) != 1:
            raise EpimineError(f"{name} holds {len(members)} files, not one. Unpack it and name the ones to read.")
        check_unpacked_size(name, members[0].file_size, members[0].compress_size)
        try:
            return members[0].filename, archive.open(members[0]), members[0].compress_size
        except Exception as error:
            raise _damaged(name, error) from error


def _unpack(name: str, file: Any, packed_size: Callable[[], int], chunk_bytes: int) -> Iterator[bytes]:
    size = 0
    with file:
        while True:
            try:
                chunk = file.read(chunk_bytes)
            except EpimineError:
                raise
            except Exception as error:  # each library has errors of its own
                raise _damaged(name, error) from error
            if not chunk:
                return
            size += len(chunk)
            check_unpacked_size(name, size, packed_size())
            yield chunk


def _damaged(name: str, error: Exception) -> EpimineError:
    return EpimineError(f"Cannot unpack {name}, which is damaged, cut short or encrypted: {error}")


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _MAGIC_BYTES or b"\n" in head:
            break
    return head[:4096], chain([head], chunks)


def _chunks(source: Source, size: int) -> Iterator[bytes]:
    try:
        if source.path is not None:
            with open(source.path, "rb") as file:
                yield from _arrivals(file, size)
            return
        for chunk in _arrivals(source.stream, size) if hasattr(source.stream, "read") else source.stream:
            if not isinstance(chunk, bytes | bytearray):
                raise EpimineError(
                    f"Cannot read {source.name}: it gives {type(chunk).__name__}, not bytes. "
                    f"Open files in binary mode, and give paths as a list."
                )
            for start in range(0, len(chunk), size):
                yield bytes(chunk[start : start + size])
    except OSError as error:
        raise EpimineError(f"Cannot read {source.name}: {error.strerror or error}.") from error


def _arrivals(file: Any, size: int) -> Iterator[bytes]:
    """A file's bytes, in pieces of `size` unless that would mean waiting for a writer."""
    read = getattr(file, "read1", file.read)
    _widen_pipe(file)
    while chunk := read(size):
        pieces, missing, deadline = [chunk], size - len(chunk), time.monotonic() + _GATHER_SECONDS
        while missing > 0 and chunk and time.monotonic() < deadline and _has_more(file):
            chunk = read(missing)
            pieces.append(chunk)
            missing -= len(chunk)
        yield pieces[0][:0].join(pieces)
        if not chunk:  # a terminal gives its end only once
            return


def _has_more(file: Any) -> bool:
    try:
        return bool(select.select([file], [], [], _PAUSE_SECONDS)[0])
    except (OSError, TypeError, ValueError):  # not a file of the system's
        return False


def _widen_pipe(file: Any) -> None:
    """Let a writer run ahead while a batch is parsed, where the system allows it."""
    with suppress(ImportError, AttributeError, OSError, TypeError, ValueError):
        import fcntl

        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 1 << 20)


class _ChunkFile(io.RawIOBase):
    """Chunks of bytes as a file, for the libraries that unpack."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest, self._position = iter(chunks), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._position += size
        return size
