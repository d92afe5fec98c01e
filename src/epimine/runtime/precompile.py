"""Compiling on a second core. Numba compiles on one thread, so another process fills the cache beside this one."""

import atexit
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from epimine.runtime.threads import thread_count

# The jobs of `epimine.warm_up` whose kernels a script is likely to need next.
_COMMON_JOBS = ("serial table", "count", "composite", "summarize", "rules", "serial", "predict")

_plans: list[Sequence[str]] = []
_running: list[subprocess.Popen[bytes]] = []


def command_for(jobs: Sequence[str]) -> list[str]:
    return [sys.executable, "-Pm", "epimine.warm_up", *jobs]  # -P keeps the user's folder off the import path


@contextmanager
def precompiling(jobs: Sequence[str]) -> Iterator[None]:
    """If the block has to compile, another process begins to compile the kernels of these jobs."""
    _plans.append(jobs)
    try:
        yield
    finally:
        _plans.remove(jobs)


def precompiling_for_a_script(is_limited: bool) -> AbstractContextManager[None]:
    """As `precompiling` of the common jobs, unless the caller has a plan or has limited the threads or the memory."""
    return nullcontext() if _plans else precompiling(() if is_limited else _COMMON_JOBS)


def begin() -> None:
    """Start the other process for the current plan, unless one has been started."""
    import multiprocessing  # only a first run needs it

    jobs = _plans[-1] if _plans else ()
    # A pool's workers would each start one, and a frozen program's executable is not Python.
    is_plain_program = multiprocessing.parent_process() is None and not getattr(sys, "frozen", False)
    if jobs and not _running and is_plain_program and thread_count(None) > 1:
        nowhere = subprocess.DEVNULL
        with suppress(OSError):  # then this process compiles them itself
            _running.append(subprocess.Popen(command_for(jobs), stdin=nowhere, stdout=nowhere, stderr=nowhere))


@atexit.register
def stop() -> None:
    """What the other process has finished stays in the cache."""
    while _running:
        with _running.pop() as process:
            process.kill()
