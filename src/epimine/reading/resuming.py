"""Going on with a file that an earlier run has read part of.

A file is known by its content, never by its name, so it is found again after it has been renamed, copied or packed,
and another file in its place is not mistaken for it. Only whole lines count as read: the last may be half written.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from epimine.reading.sources import Source, open_content
from epimine.reading.text import MAX_LINE

CHUNK_BYTES = 2 << 20
_TAIL_BYTES = 4096
_LEAST_HOLE = bytes(4)  # no text begins with so many zeros, in any encoding
# Parquet, zip and newer Excel, older Excel, a JSON array.
_READ_ONLY_WHOLE = re.compile(rb"PAR1|PK\x03\x04|\xd0\xcf\x11\xe0|(?:\xef\xbb\xbf)?\s*\[\s*\{")
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|log\b)")


class Bookmark(NamedTuple):
    """The first `size` unpacked bytes of a file. As JSON it is a list, which `Bookmark(*list)` takes back."""

    size: int = 0
    digest: str = hashlib.sha256().hexdigest()


class FileRewrittenError(Exception):
    """A file no longer holds the bytes that were read from it."""


def is_appendable(path: str, xml_grows: bool = False) -> bool:
    """Whether a file is plain text to which a writer can add lines. Any other is complete as it stands."""
    content = open_content(Source(path, path=path), _TAIL_BYTES)
    if content.path is None or _READ_ONLY_WHOLE.match(content.head):
        return False
    return xml_grows or not _XML.match(content.head)


def bookmark_at(path: str, size: int = sys.maxsize) -> Bookmark:
    """The bookmark of a file's first `size` bytes, or of all that it has."""
    with closing(LineReader(path, max(_TAIL_BYTES, min(size, CHUNK_BYTES)))) as file:
        return file.skip(size)


def furthest_bookmark(path: str, bookmarks: Iterable[Bookmark]) -> Bookmark | None:
    """The longest of the bookmarks that a file begins with. The file is read once, however many there are."""
    with closing(LineReader(path)) as file:
        found = [bookmark for bookmark in sorted(bookmarks) if file.skip(bookmark.size) == bookmark]
    return max(found, default=None)


class LineReader:
    """The unpacked bytes of a file from its start, in whole lines, with a `bookmark` of all that it has given."""

    def __init__(self, path: str, chunk_bytes: int = CHUNK_BYTES) -> None:
        self.path, self._chunk_bytes = path, chunk_bytes
        self.unfinished = b""  # read from the file but not yet given: at the file's end, a line that has no end
        self._size, self._digest, self._tail = 0, hashlib.sha256(), b""
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.stat = os.fstat(self._file.fileno())
        self._unpacked: Iterator[bytes] | None = None
        try:
            if open_content(Source(path, path=path), _TAIL_BYTES).path is None:
                self._unpacked = open_content(Source(path, stream=self._file), chunk_bytes).chunks
        except BaseException:
            self.close()
            raise

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self._size, self._digest.hexdigest())

    def read(self) -> bytes:
        """The next whole lines. There are none at the file's end, but there may be more when it has grown."""
        while not (end := _end_of_lines(self.unfinished)):
            if len(self.unfinished) > 4 * MAX_LINE:  # which the parser will refuse
                return self.finish()
            if not self._fill():
                return b""
        return self._give(end)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, b"")

    def finish(self) -> bytes:
        """Give the last line, though it has no end."""
        return self._give(len(self.unfinished))

    def skip(self, size: int) -> Bookmark:
        """Pass over the file's first `size` bytes, or all that it has."""
        while self._size < size and (self.unfinished or self._fill()):
            self._give(min(size - self._size, len(self.unfinished)))
        return self.bookmark

    def close(self) -> None:
        self._file.close()

    def _give(self, count: int) -> bytes:
        given, self.unfinished = self.unfinished[:count], self.unfinished[count:]
        self._size += count
        self._digest.update(given)
        return given

    def _fill(self) -> bool:
        chunk = self._read_on() if self._unpacked is None else next(self._unpacked, b"")
        self.unfinished += chunk
        # A writer that keeps its offset in a file that was emptied leaves a hole of zeros before its next line.
        if not self._size and self.unfinished.startswith(_LEAST_HOLE):
            self.unfinished = self.unfinished.lstrip(b"\0") or _LEAST_HOLE
        return bool(chunk)

    def _read_on(self) -> bytes:
        """The last bytes are read again with the next, since a file may be emptied and refilled between two reads."""
        tail = self._tail
        self._file.seek(-len(tail), os.SEEK_CUR)
        data = self._file.read(len(tail) + self._chunk_bytes)
        if not data.startswith(tail):
            raise FileRewrittenError(self.path)
        self._tail = data[-_TAIL_BYTES:]
        return data[len(tail) :]


def _end_of_lines(data: bytes) -> int:
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
    return end + 1 if end and data[end : end + 1] == b"\0" else end  # in UTF-16 a zero belongs to the line feed
