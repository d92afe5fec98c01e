"""Compiling two sets of kernels at once. Numba compiles on one thread, so a second process fills its cache."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_planned: list[str] = []
_running: list[subprocess.Popen[bytes]] = []


@contextmanager
def precompiling(programs: Sequence[str]) -> Iterator[None]:
    """If the block has to compile, run these Python programs beside it. They use the kernels that come next."""
    _planned[:] = programs
    try:
        yield
        for process in _running:
            process.wait()
    finally:
        _planned.clear()
        while _running:
            with _running.pop() as process:
                process.kill()


def begin() -> None:
    nowhere = subprocess.DEVNULL
    for program in _planned:
        with suppress(OSError):  # then this process compiles them itself
            command = [sys.executable, "-Pc", program]  # -P keeps the user's folder off the import path
            _running.append(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))
