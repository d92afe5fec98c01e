"""The unpacked bytes of a source that is packed with gzip, zstd, bzip2, xz or zip."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from typing import Any

from epimine.errors import EpimineError

# A packed file may unpack to this many bytes, plus this many times its own size.
UNPACKED_ALLOWANCE = 64 << 20
UNPACKED_RATIO = 500

ZIP_MAGIC = b"PK\x03\x04"
_PACKED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip")
_MAGIC_BYTES = 8
_STEP_BYTES = 1 << 17
_ZSTD_WINDOW_BITS = 31  # the most that `zstd --long` uses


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


def _open_zstd(packed: Any) -> Any:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    return zstd.open(packed, options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_BITS})


def _open_streams(packed: Any, new_decompressor: Callable[[], Any]) -> Any:
    """Every stream of a file. `lzma.open` and `bz2.open` stop without a word at padding or at a damaged later one."""

    def pieces() -> Iterator[bytes]:
        rest = b""
        while data := rest or packed.read(_STEP_BYTES):
            data, rest = data.lstrip(b"\0"), b""
            if not data:
                continue
            decompressor = new_decompressor()
            yield decompressor.decompress(data, _STEP_BYTES)
            while not decompressor.eof:
                data = packed.read(_STEP_BYTES) if decompressor.needs_input else None
                if data == b"":
                    raise EOFError("it ends inside a stream")
                yield decompressor.decompress(data or b"", _STEP_BYTES)
            rest = decompressor.unused_data

    return io.BufferedReader(_ChunkFile(filter(None, pieces())))


_PACKERS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): lambda packed: import_module("gzip").open(packed),
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _open_zstd,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): (
        lambda packed: _open_streams(packed, import_module("bz2").BZ2Decompressor)
    ),
    (b"\xfd7zXZ",): lambda packed: _open_streams(packed, import_module("lzma").LZMADecompressor),
}


def unpack(source_name: str, path: str | None, chunks: Iterator[bytes], chunk_bytes: int) -> Content:
    """What packs the chunks is told from their first bytes, whatever the name. `path` is a regular file of them."""
    head, chunks = _peek(chunks)
    name = source_name
    packer = next((opener for magics, opener in _PACKERS.items() if head.startswith(magics)), None)
    if packer:
        packed = _ChunkFile(chunks)
        head, chunks = _peek(_unpacked_chunks(source_name, packer(packed), packed.tell, chunk_bytes))
        path = None
    elif head.startswith(ZIP_MAGIC):
        whole = path or b"".join(chunks)
        chunks = iter([whole]) if isinstance(whole, bytes) else chunks
        if member := _only_member(source_name, whole):
            name, file, size = member
            head, chunks = _peek(_unpacked_chunks(source_name, file, lambda: size, chunk_bytes))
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


def _unpacked_chunks(name: str, file: Any, packed_size: Callable[[], int], chunk_bytes: int) -> Iterator[bytes]:
    size = 0
    with file:
        while True:
            pieces, missing = [], chunk_bytes
            try:
                while missing and (piece := file.read1(min(missing, _STEP_BYTES))):
                    pieces.append(piece)
                    missing -= len(piece)
            except EpimineError:
                raise
            except EOFError as error:
                if pieces:  # what came before the cut is good, and a pipe cannot give it again
                    yield b"".join(pieces)
                raise _damaged(name, error) from error
            except Exception as error:  # each library has errors of its own
                raise _damaged(name, error) from error
            if not (chunk := b"".join(pieces)):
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
