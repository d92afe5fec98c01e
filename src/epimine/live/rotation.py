"""The lines of a log that grows and is rotated, each once and in order.

A *generation* is what a writer puts in the log between two rotations. Rotation renames, copies and packs it, so it is
found by its content: any file that begins with the bytes read so far can give the rest. Rotation may be under way at
any moment, so a conclusion drawn from the folder counts only if the folder is the same afterwards.
"""

import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

from epimine.errors import EpimineError
from epimine.live.rotated_names import FolderListing, LogFile, list_files, other_copies
from epimine.reading.resuming import Bookmark, FileRewrittenError, LineReader, bookmark_at
from epimine.runtime.messages import note, warn

POLL_SECONDS = 0.01
_SECONDS_BETWEEN_SEARCHES = 0.1
_SECONDS_TO_RENAME = 0.5  # that a rotation may leave a gap in the files' numbers
# So much of a file tells it from the others. Less may be only a header, which the next generation repeats.
_TELLING_BYTES = 1 << 16
_FIRST_LINES = 32


@dataclass(frozen=True)
class FilePosition:
    """Which generation is being read, and how much of it has been."""

    earlier: tuple[str, ...] | None = None  # the fingerprints of the rotated files that came before it, once known
    bookmark: Bookmark = Bookmark()  # noqa: RUF009
    first_lines: tuple[int, ...] = ()  # their checksums, to know a copy that was made before the bookmark was reached
    inode: int | None = None  # to find the file under a name that is none of rotation's
    begins_mid_line: bool = False  # its first line is the end of the last generation's, and was read with that


class _Found(NamedTuple):
    """What a search of the folder gave: more lines, the end of the generation, or neither as yet."""

    lines: bytes = b""
    successor: FilePosition | None = None
    loss: str | None = None


class RotatedLog:
    """Reads on from `position`, through all later generations. With `follow` it waits for more until `stopped`.

    `on_loss` hears of rows that are gone for good.
    """

    def __init__(
        self, path: str, position: FilePosition, follow: bool, stopped: threading.Event, on_loss: Callable[[str], None]
    ) -> None:
        self.position = position
        self.waiting_since: float | None = None
        self._path, self._follow, self._stopped, self._on_loss = path, follow, stopped, on_loss
        self._file: LineReader | None = None
        self._given = 0  # bytes of this generation; fewer than the bookmark's while they are read again after a restart
        self._last_line = b""
        self._listing = FolderListing([], None)  # as it was when `_file` was chosen
        self._fingerprints: dict[LogFile, str] = {}
        self._successor: FilePosition | None = None

    def generations(self) -> Generator[Iterator[bytes], None, None]:
        """Each generation from its start, in chunks of whole lines. Use up one before asking for the next."""
        try:
            while self.position.earlier is None:
                self._begin()
            yield self._chunks()
            while self._successor is not None:
                note(f"{self._path} was rotated. Reading the next file.")
                self.position, self._successor, self._given = self._successor, None, 0
                self._use(None)
                yield self._chunks()
        finally:
            self._use(None)

    def _begin(self) -> None:
        """Begin with the live file or, from a checkpoint that knows a file only by its inode, with that one."""
        listing, inode = list_files(self._path), self.position.inode
        stem = os.path.basename(os.path.realpath(self._path)).split(".")[0]
        for file in other_copies(self._path, inode):
            if file.inode == inode and os.path.basename(file.path).startswith(stem):
                self._use(LineReader(file.path))
        earlier = {self._fingerprint(file) for file in takewhile(lambda file: file.inode != inode, listing.rotated)}
        if listing.live is not None:
            earlier.discard(self._fingerprint(listing.live))  # it is being copied just now
        if not self._has_changed(listing, _TELLING_BYTES):
            self.position = replace(self.position, earlier=tuple(sorted(earlier)))

    def _chunks(self) -> Iterator[bytes]:
        next_search = 0.0
        while not self._stopped.is_set():
            found = _Found(self._read_on())
            if not found.lines and (self._file is None or not self._follow or time.monotonic() >= next_search):
                found, next_search = self._search(), time.monotonic() + _SECONDS_BETWEEN_SEARCHES
            if found.loss:
                self._on_loss(found.loss)
            if found.lines:
                self.waiting_since = None
                yield self._record(found.lines) if found.successor is None else found.lines
            if found.successor is not None:
                self._successor = found.successor
                return
            if found.lines:
                continue
            if not self._follow:
                if self._file is not None and self._file.unfinished.strip():
                    warn(f"The last line of {self._path} has no end yet, so it waits for the next run.")
                return
            self.waiting_since = self.waiting_since or time.monotonic()
            self._stopped.wait(POLL_SECONDS)

    def _record(self, lines: bytes) -> bytes:
        """Move the position past these lines of the open file, and return those that are yet to be parsed."""
        assert self._file is not None
        position, is_start = self.position, not self._given
        self._given += len(lines)
        self._last_line = lines[lines.rfind(b"\n", 0, -1) + 1 :]
        if self._given > position.bookmark.size:
            unseen = lines[position.bookmark.size - self._given :]
            first_lines = position.first_lines + _checksums(unseen, _FIRST_LINES - len(position.first_lines))
            self.position = replace(
                position, bookmark=self._file.bookmark, first_lines=first_lines, inode=self._file.stat.st_ino
            )
        return lines.partition(b"\n")[2] if is_start and position.begins_mid_line else lines

    def _read_on(self) -> bytes:
        """More lines of the open file. It is given up if it may hold another generation by now."""
        try:
            lines = b"" if self._file is None else self._file.read()
        except FileRewrittenError:
            self._use(None)
            return b""
        if lines and self._given < _TELLING_BYTES and self._is_open(self._listing.live):
            now = list_files(self._path)
            can_be_found = any(map(self._is_open, [*now.rotated, now.live]))
            if can_be_found and now.outline(_TELLING_BYTES) != self._listing.outline(_TELLING_BYTES):
                self._use(None)
                return b""
        return lines

    def _search(self) -> _Found:
        while not self._stopped.is_set():
            listing, opened = list_files(self._path), self._file
            try:
                found = self._search_in(listing)
            except (FileRewrittenError, FileNotFoundError):
                self._use(None)
                continue
            except EpimineError:
                if self._has_changed(listing, math.inf):
                    continue
                raise
            if not self._has_changed(listing, _TELLING_BYTES if found.successor is None else math.inf):
                self._listing = listing
                return found
            # Lines cannot be put back, and a name may have led to another file than was listed.
            if self._file is not opened or (found.lines and found.successor is None):
                self._use(None)
        return _Found()

    def _search_in(self, listing: FolderListing) -> _Found:
        earlier, bookmark = self.position.earlier or (), self.position.bookmark
        new = [file for file in listing.rotated if self._fingerprint(file) not in earlier]
        files = new if listing.live is None else [*new, listing.live]
        # Two in a row hold the same generation while the live file is being copied.
        holders = list(takewhile(self._holds, dropwhile(lambda file: not self._holds(file), files)))
        if not holders and self._file is not None and self._file.bookmark == bookmark:  # moved away, or removed
            lines = self._file.read()
            return _Found(lines) if lines else self._ending(listing, None, files)
        if not holders and not bookmark.size:
            return _Found()
        is_cut_short = False
        if not holders and bookmark.digest not in earlier:
            holders = list(takewhile(self._is_shorter_copy, new))
            is_cut_short = bool(holders)
            holders = holders or [*filter(self._holds, self._other_copies(listing))][:1]
        if not holders:
            self._use(None)
            successor = self._position_before(files, listing)
            if bookmark.digest in earlier:  # it had only the header that an earlier file had
                return _Found(successor=successor)
            return _Found(b"", successor, f"{self._path} was emptied or replaced, and no copy of it is in its folder.")
        lines, holder = self._lines_among(holders, listing.live)
        if lines:
            return _Found(lines)
        later = files[files.index(holder) + 1 :] if holder in files else files
        if is_cut_short:
            return _Found(successor=self._position_before(later, listing))
        return self._ending(listing, holder, later)

    def _lines_among(self, holders: list[LogFile], live: LogFile | None) -> tuple[bytes, LogFile]:
        """The next lines in the first of these files that has more, and the last file that was tried."""
        unfinished, last = b"", holders[0]
        for holder in holders:
            file = self._file if self._is_open(holder) and self._file is not None else LineReader(holder.path)
            try:
                file.skip(self._given)
                lines = file.read()
                # It may have been emptied between the look at its content and its opening.
                if holder is live and file is not self._file and not self._begins_as_read(holder):
                    raise FileRewrittenError(holder.path)
                if not (lines or file.unfinished).startswith(unfinished):
                    break
                self._use(file)
            finally:
                if file is not self._file:
                    file.close()
            unfinished, last = file.unfinished, holder
            if lines:
                return lines, holder
        return b"", last

    def _ending(self, listing: FolderListing, holder: LogFile | None, later: list[LogFile]) -> _Found:
        """The generation's end, once the next has begun: until then a writer may go on with a renamed file."""
        following = next((file for file in later if file.size), None)
        if following is None or self._file is None:
            return _Found()
        successor, last_line = self._position_before(later, listing), self._file.unfinished
        if last_line:
            with closing(LineReader(following.path)) as file:
                rest, line_end, _ = file.read().partition(b"\n")
            if not line_end and following is listing.live:
                return _Found()
            if _are_one_line(last_line, rest, self._last_line):
                successor, last_line = replace(successor, begins_mid_line=True), last_line + rest
        if holder is not None and listing.has_gap_after(holder):
            self._stopped.wait(_SECONDS_TO_RENAME)
            return _Found(last_line, successor, f"The rotated file after {holder.path} is missing.")
        return _Found(last_line, successor)

    def _position_before(self, later: list[LogFile], listing: FolderListing) -> FilePosition:
        return FilePosition(tuple(sorted({self._fingerprint(file) for file in listing.rotated if file not in later})))

    def _holds(self, file: LogFile) -> bool:
        """Whether a file begins with all that has been read of this generation."""
        is_read = self._is_open(file) and self._file is not None and self._file.bookmark == self.position.bookmark
        return is_read or self._begins_as_read(file)

    def _begins_as_read(self, file: LogFile) -> bool:
        return bookmark_at(file.path, self.position.bookmark.size) == self.position.bookmark

    def _is_shorter_copy(self, file: LogFile) -> bool:
        """Lines that are written between a copy and the emptying of the live file can be read, but are not copied."""
        with closing(LineReader(file.path)) as copy:
            checksums = _checksums(copy.read(), len(self.position.first_lines))
            begins_alike = checksums == self.position.first_lines[: len(checksums)]
            return begins_alike and copy.skip(self.position.bookmark.size).size < self.position.bookmark.size

    def _other_copies(self, listing: FolderListing) -> list[LogFile]:
        known = {file.path for file in listing.rotated}
        return [file for file in other_copies(self._path, self.position.inode) if file.path not in known]

    def _fingerprint(self, file: LogFile) -> str:
        if file not in self._fingerprints:
            self._fingerprints = {old: each for old, each in self._fingerprints.items() if old.path != file.path}
            try:
                self._fingerprints[file] = bookmark_at(file.path, _TELLING_BYTES).digest
            except FileNotFoundError:
                return ""
            except (EpimineError, OSError):  # an old file that cannot be read is no reason to stop
                self._fingerprints[file] = f"unreadable, of {file.size} bytes"
        return self._fingerprints[file]

    def _has_changed(self, listing: FolderListing, most_bytes: float) -> bool:
        return list_files(self._path).outline(most_bytes) != listing.outline(most_bytes)

    def _is_open(self, file: LogFile | None) -> bool:
        return self._file is not None and file is not None and self._file.stat.st_ino == file.inode

    def _use(self, file: LineReader | None) -> None:
        if self._file is not None and self._file is not file:
            self._file.close()
        self._file = file


def _checksums(lines: bytes, most: int) -> tuple[int, ...]:
    return tuple(map(zlib.crc32, lines.split(b"\n", most)[:-1]))


def _are_one_line(start: bytes, rest: bytes, whole_line: bytes) -> bool:
    """Whether rotation came in the middle of a line: only together do the two parts look like the line before."""
    if start.startswith(b"{"):
        return not (start.rstrip().endswith(b"}") and rest.startswith(b"{"))
    separator = max((b",", b";", b"\t", b"|"), key=whole_line.count)
    return 0 < whole_line.count(separator) == (start + rest).count(separator) and not whole_line.startswith(b"{")
