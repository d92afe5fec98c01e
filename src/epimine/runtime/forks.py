"""A forked child inherits Polars' pool of threads without the threads, and would wait for them for ever."""

import os

from epimine.errors import EpimineError

_first_process: int | None = None


def refuse_if_forked() -> None:
    """Call it before any work. The first call notes the process, and a call from its forked child is refused."""
    global _first_process
    if _first_process is None:
        _first_process = os.getpid()
    elif _first_process != os.getpid():
        raise EpimineError(
            "This process was forked from one that had used epimine, and Polars would hang in it. Start processes "
            "with spawn instead: multiprocessing.get_context('spawn')."
        )
