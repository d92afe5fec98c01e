import errno
import importlib
import sys

import numpy as np
import pytest

from epimine.runtime import files, kernel_cache

KERNELS = """
from epimine.runtime.jit import kernel
{imports}

@kernel
def compute(values):
    return {call}(values[0])
"""
HELPERS = """
from epimine.runtime.jit import helper
from .constants import FACTOR

@helper
def scaled(value):
    return value * FACTOR + {offset}
"""
STYLES = [
    ("from sample.helpers import scaled", "scaled"),
    ("from . import helpers", "helpers.scaled"),
    ("import sample.helpers", "sample.helpers.scaled"),
]


@pytest.fixture
def fresh_run(tmp_path, monkeypatch):
    """Writes a package and imports it as a new process would. Gives its kernel's result, and whether it compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "sample").mkdir()

    def run(factor=2, offset=0, style=STYLES[0]):
        (tmp_path / "sample/constants.py").write_text(f"FACTOR = {factor}")
        (tmp_path / "sample/helpers.py").write_text(HELPERS.format(offset=offset))
        (tmp_path / "sample/kernels.py").write_text(KERNELS.format(imports=style[0], call=style[1]))
        for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
            del sys.modules[name]
        importlib.invalidate_caches()
        kernel_cache._source_digest.cache_clear()
        compute = importlib.import_module("sample.kernels").compute
        return compute(np.array([10])), bool(compute.stats.cache_misses)

    return run


@pytest.mark.parametrize("style", STYLES)
def test_old_code_never_runs_however_it_is_imported(fresh_run, style):
    assert fresh_run(style=style) == (20, True)
    assert fresh_run(style=style) == (20, False)
    assert fresh_run(style=style, offset=1) == (21, True)
    assert fresh_run(style=style, offset=1, factor=3) == (31, True)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:999], lambda data: data[:-9] + bytes(9)])
def test_a_damaged_file_is_compiled_again_and_mended(fresh_run, tmp_path, damage):
    fresh_run()
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [fresh_run(), fresh_run()] == [(20, True), (20, False)]


def test_a_full_disk_costs_only_the_cache(fresh_run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", full)
    assert [fresh_run(), fresh_run()] == [(20, True), (20, True)]
    assert not list((tmp_path / "cache").iterdir())


def test_a_read_only_cache_is_used(fresh_run, monkeypatch):
    fresh_run()
    monkeypatch.setattr(kernel_cache.os, "access", lambda path, mode: False)
    assert fresh_run() == (20, False)
