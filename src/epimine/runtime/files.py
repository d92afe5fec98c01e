"""Writing a file so that it is either whole or untouched."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from epimine.errors import EpimineError
from epimine.runtime.locks import if_abandoned, open_locked


def check_target(path: str | os.PathLike[str], option: str, inputs: Iterable[str]) -> None:
    """Refuse, before the work, a file that could not be written or that is one of the inputs."""
    path = Path(path)
    if path.is_file() and any(os.path.isfile(name) and path.samefile(name) for name in inputs):
        raise EpimineError(f"{option} {path} would replace the log that is being read. Name another file.")
    if not path.parent.is_dir():
        raise EpimineError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise EpimineError(f"{option} {path} is a folder. Name a file in it.")
    needed = [path] if _is_stream(path) else [Path(os.path.realpath(path)).parent, path]
    if any(each.exists() and not os.access(each, os.W_OK) for each in needed):
        raise EpimineError(f"Cannot write {path}: it or its folder is read-only. Name another with {option}.")


def require_other_file(
    path: str | os.PathLike[str] | None, option: str, others: Mapping[str, str | os.PathLike[str] | None]
) -> None:
    """Refuse to write a file that another option names."""
    for name, other in others.items():
        if path is not None and other is not None and os.path.realpath(path) == os.path.realpath(other):
            raise EpimineError(f"{option} {os.fspath(path)} would replace the file of {name}. Name another file.")


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A device, a pipe or a file that the shell has opened: none can be replaced."""
    is_open = os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return is_open or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its permissions, only if the block succeeds."""
    try:
        if _is_stream(path):
            with open(path, "ab") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        _remove_abandoned_drafts(target)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            with open_locked(draft, wait=True) as lock, draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.close()
                os.fsync(lock.fileno())
                if sys.platform == "win32":  # which cannot rename an open file
                    lock.close()
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(target.parent)
    except OSError as error:
        raise EpimineError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def _remove_abandoned_drafts(target: Path) -> None:
    """A run that is killed while it writes leaves its draft behind."""
    is_draft = re.compile(rf"\.{re.escape(target.name)}\.[0-9a-f]+\.part").fullmatch
    with suppress(OSError):
        for name in filter(is_draft, os.listdir(target.parent)):
            with if_abandoned(target.parent / name) as is_abandoned:
                if is_abandoned:
                    (target.parent / name).unlink()


def _sync_folder(folder: Path) -> None:
    """Make a renaming survive a power cut, on the file systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
