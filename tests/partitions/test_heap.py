"""The limits of the C library's heap while a task runs on a Dask worker."""

import os
import platform
import subprocess
import sys

import pytest

from epimine.partitions import heap


@pytest.fixture
def limits(monkeypatch):
    given = []
    monkeypatch.setattr(heap, "_set_limits", lambda *both: given.append(both))
    monkeypatch.delenv("MALLOC_MMAP_THRESHOLD_", raising=False)
    return given


@pytest.mark.parametrize("settings", [{}, {"TRIM": "65536", "MMAP": "4096"}, {"TRIM": "0x100"}])
def test_limits_that_are_not_dasks_stay(settings, limits, monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    for name, value in settings.items():
        monkeypatch.setenv(f"MALLOC_{name}_THRESHOLD_", value)
    assert heap.run_with_heap(abs, -3) == 3
    assert not limits


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only the GNU C library has these limits")
class TestWithGlibc:
    def test_the_workers_limits_return_after_the_last_task_even_if_it_fails(self, limits, monkeypatch):
        monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")

        def fail_after_another(_):
            heap.run_with_heap(abs, 1)
            assert set(limits) == {(2**26, 2**25)}
            raise ValueError("failed")

        with pytest.raises(ValueError, match="failed"):
            heap.run_with_heap(fail_after_another, None)
        assert limits[-1] == (65536, 2**17)

    def test_a_task_pages_its_arrays_in_once(self):
        code = """
import resource, numpy
from epimine.partitions.heap import run_with_heap

def faults(arrays):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(arrays):
        numpy.ones(2**17)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(run_with_heap(faults, 100))
"""
        env = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True)
        assert int(done.stdout) < 2000  # a hundred arrays have 25,600 pages
