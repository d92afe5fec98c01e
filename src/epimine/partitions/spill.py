"""The temporary folder, and the arrays that tasks leave in it for each other."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from epimine.errors import EpimineError

_MEND = "Name a folder with more room, which every worker can reach, with --spill-dir."


@contextmanager
def spill_folder(parent: str | os.PathLike[str] | None) -> Iterator[str]:
    """A new folder that only this user can read, removed whatever happens in the block."""
    try:
        folder = os.path.abspath(tempfile.mkdtemp(prefix="epimine-", dir=parent))
    except OSError as error:
        raise EpimineError(
            f"Cannot make a folder in {parent or tempfile.gettempdir()}: {error.strerror}. {_MEND}"
        ) from error
    try:
        yield folder
    finally:
        # Under a new name, tasks that are still running can add nothing to it.
        with suppress(OSError):
            os.rename(folder, f"{folder}-done")
            folder = f"{folder}-done"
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
