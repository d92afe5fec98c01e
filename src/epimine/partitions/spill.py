"""The temporary folder, and the arrays that tasks leave in it for each other."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from epimine.errors import EpimineError
from epimine.runtime.locks import if_abandoned, open_locked

_PREFIX, _LOCK = "epimine-", "epimine-spill.lock"
_MEND = "Name a folder with more room, which every worker can reach, with --spill-dir."


@contextmanager
def spill_folder(parent: str | os.PathLike[str] | None) -> Iterator[str]:
    """A new folder that only this user can read, removed whatever happens in the block."""
    parent = Path(parent or tempfile.gettempdir()).absolute()
    _remove_abandoned_folders(parent)
    with ExitStack() as stack:
        try:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            stack.callback(_remove, folder)
            # It gets its name once it is locked, so that no other run takes the folder for abandoned.
            stack.enter_context(open_locked(folder / "new"))
            (folder / "new").rename(folder / _LOCK)
        except OSError as error:
            raise EpimineError(f"Cannot make a folder in {parent}: {error.strerror}. {_MEND}") from error
        yield str(folder)


def _remove_abandoned_folders(parent: Path) -> None:
    """Those of runs that were killed. Only a spill folder has the lock file, so no other is ever removed."""
    with suppress(OSError):
        for folder in parent.glob(f"{_PREFIX}*"):
            with if_abandoned(folder / _LOCK) as is_abandoned:
                if is_abandoned and not folder.is_symlink():
                    _remove(folder)


def _remove(folder: Path) -> None:
    # Under a new name, tasks that are still running can add nothing to it.
    with suppress(OSError):
        folder = folder.rename(f"{folder}-done")
    shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Spilled:
    """Named arrays in one file. Each writing has its own file, so a task that runs twice does no harm."""

    path: str
    size: int
    layout: dict[str, tuple[int, str, tuple[int, ...]]]  # offset, dtype and shape

    @classmethod
    def write(cls, folder: str, **arrays: np.ndarray) -> "Spilled":
        path, layout = os.path.join(folder, uuid.uuid4().hex), {}
        try:
            with open(path, "wb") as file:
                for name, array in arrays.items():
                    layout[name] = file.tell(), array.dtype.str, array.shape
                    file.write(np.ascontiguousarray(array).reshape(-1).data)
                    file.write(bytes(8 - file.tell() % 8))
                return cls(path, file.tell(), layout)
        except OSError as error:
            raise EpimineError(f"Cannot write to the temporary folder {folder}: {error.strerror}. {_MEND}") from error

    def read(self) -> dict[str, np.ndarray]:
        """The arrays, mapped into memory: only the parts that are used are read."""
        try:
            whole = np.asarray(np.memmap(self.path, np.uint8, "c", shape=self.size))
        except (OSError, ValueError) as error:
            raise EpimineError(f"Cannot read back the temporary file {self.path}: {error}. {_MEND}") from error
        return {name: np.ndarray(shape, dtype, whole, offset) for name, (offset, dtype, shape) in self.layout.items()}

    def remove(self) -> None:
        with suppress(OSError):
            os.remove(self.path)
