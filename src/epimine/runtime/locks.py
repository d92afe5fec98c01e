"""Locks on files. The system releases them when a process ends, even by `kill -9`, so none is ever stale."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from epimine.errors import EpimineError


@contextmanager
def sole_use(path: str | os.PathLike[str], wait: bool = False) -> Iterator[None]:
    """Keep every other run from `path` during the block. Two that saved to one checkpoint would undo each other."""
    target = Path(os.path.realpath(path))
    # Saving replaces the checkpoint, so the lock is on a file beside it.
    marker = target.with_name(f".{target.name}.lock")
    try:
        file = open_locked(marker, wait)
    except BlockingIOError as error:
        raise EpimineError(
            f"Another run is using {os.fspath(path)}. Wait until it ends, or give each run a file of its own."
        ) from error
    except OSError as error:
        raise EpimineError(f"Cannot write beside {os.fspath(path)}: {error.strerror or error}.") from error
    with file:
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()


def open_locked(path: Path, wait: bool = False) -> BinaryIO:
    """A file, made if need be, that is locked until it is closed. Raises `BlockingIOError` if it is held."""
    while True:
        file = path.open("ab")
        try:
            _lock(file, wait)
            # Its last holder may have removed the file between the opening and the locking.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    return file
        except BaseException:
            file.close()
            raise
        file.close()


@contextmanager
def if_abandoned(path: Path) -> Iterator[bool]:
    """Whether `path` is a file that no process holds. If so, it is locked during the block, which may remove it."""
    try:
        file = path.open("r+b")
    except OSError:
        yield False
        return
    with file:
        try:
            is_abandoned = _lock(file, wait=False)
        except BlockingIOError:
            is_abandoned = False
        yield is_abandoned


def _lock(file: BinaryIO, wait: bool) -> bool:
    """False where the system or the file system has no locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True
