"""Where input comes from: paths, globs, pipes and tables, and the bytes of each."""

import glob
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from epimine.errors import EpimineError
from epimine.reading.datasets import dataset_files, is_bookkeeping
from epimine.reading.unpacking import Content, unpack

# A pipe holds little, so a fast writer's pieces are gathered: until it pauses, and never for long.
_PAUSE_SECONDS = 0.002
_GATHER_SECONDS = 0.025


@dataclass(frozen=True)
class Source:
    """One input: a path, a stream (a binary file or an iterator of bytes), or a table or a list of lists in memory."""

    name: str
    path: str | None = None
    stream: Any = None
    table: Any = None


def list_sources(source: Any) -> list[Source]:
    """The inputs that a caller's argument names, in order. A file named twice is read once."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items:
        raise EpimineError("There is nothing to read. Name a file, or - for standard input.")
    if all(isinstance(item, bytes) for item in items):
        return [Source("the input", stream=iter(items))]
    if all(issubclass(kind, list | tuple) for kind in set(map(type, items))):
        return [Source("the lists", table=items)]
    sources: dict[object, Source] = {}
    for place, item in enumerate(items):
        for found in _sources_of(item, "the table" if len(items) == 1 else f"table {place + 1}"):
            sources.setdefault(os.path.realpath(found.path) if found.path else place, found)
    data = [found for found in sources.values() if not (found.path and is_bookkeeping(found.path))]
    return data or list(sources.values())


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
        "Give a path, a list of paths, a binary file, a list of lists, or a Polars, pandas or Arrow table."
    )


def _paths(name: str) -> list[str]:
    if os.path.isdir(name):
        return dataset_files(name)
    if os.path.exists(name):
        return [name]
    # Brackets are more often part of a folder's name than a pattern.
    for pattern in (name.replace("[", "[[]"), name) if "\0" not in name else ():
        if found := sorted(p for p in glob.glob(os.path.expanduser(pattern), recursive=True) if not os.path.isdir(p)):
            return found
    raise EpimineError(f"No file matches {name}." if "*" in name or "?" in name else f"There is no file {name}.")


def open_content(source: Source, chunk_bytes: int) -> Content:
    """Begin to read a source."""
    path = source.path if source.path and os.path.isfile(source.path) else None
    return unpack(source.name, path, _chunks(source, chunk_bytes), chunk_bytes)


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
