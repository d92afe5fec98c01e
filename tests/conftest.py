import os
import signal
from contextlib import contextmanager

import pytest

# Otherwise a kernel that writes past an array passes its tests, and crashes on some larger log.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def loopback_cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started, Client(started) as client:
        yield client


@pytest.fixture(scope="session")
def cluster():
    """The client of a real Dask cluster: a scheduler and two worker processes, on loopback."""
    with loopback_cluster() as client:
        yield client
