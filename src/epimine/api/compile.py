"""`compile`: every kernel, built ahead of its first use."""

import subprocess
from pathlib import Path

from epimine.api.options import public
from epimine.errors import EpimineError
from epimine.runtime.kernel_cache import cache_folder, can_save
from epimine.runtime.messages import progress
from epimine.runtime.precompile import command_for
from epimine.runtime.threads import run_all, thread_count
from epimine.warm_up import JOBS


@public
def compile(*, threads: int | None = None) -> Path:
    """Compile every kernel for this machine, so that no later run has to. Returns the folder that holds them.

    That folder is the user's cache, or `NUMBA_CACHE_DIR` if it is set. It may be made read-only afterwards.

    Parameters
    ----------
    threads
        Use at most this many processes. The default is one for each core.

    Examples
    --------
    >>> epimine.compile().is_dir()
    True
    """
    processes = thread_count(threads)
    if not can_save():
        raise EpimineError(f"Cannot write to the cache {cache_folder()}. Name another folder in NUMBA_CACHE_DIR.")
    with progress("Compiling", len(JOBS)) as shown:
        run_all(_compile_for, JOBS, processes, shown.advance)
    return cache_folder()


def _compile_for(job: str) -> None:
    done = subprocess.run(command_for([job]), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"its process ended with status {done.returncode}."
        raise EpimineError(f"Cannot compile the kernels for {job}: {cause}")
