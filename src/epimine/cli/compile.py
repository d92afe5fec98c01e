"""`epimine compile`."""

import epimine
from epimine.cli import options as shared
from epimine.runtime.messages import note


def compile(*, threads: shared.Threads = None) -> None:
    """Compile every kernel now, for an image or a read-only install, so that no later run has to.

    For example:
      epimine compile
      NUMBA_CACHE_DIR=/opt/epimine/kernels epimine compile
    """
    note(f"Every kernel is compiled, in {epimine.compile(threads=threads)}.")
