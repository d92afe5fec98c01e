"""The decorators that compile kernels, and the cache that keeps them between runs."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

from epimine.runtime import rehearsal
from epimine.runtime.messages import warn

Function = TypeVar("Function", bound=Callable[..., Any])

# A wrapper for C callers would hold a second copy of each function, and take as long again to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is cached on disk.

    It may make no arrays, and so can do without counting references to them. Those counts are atomic: threads that
    pass shared arrays to helpers would spend their time fighting over them.
    """
    folder = _cache_folder(function.__module__)
    users_setting = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder or ""
    try:
        compiled = numba.njit(cache=bool(folder), nogil=True, _nrt=False, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_setting
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It has no Python wrapper, which shortens the first run."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A `helper` that is always expanded in place: a call copies every field of its tuples of arrays."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def slicer(function: Function) -> Function:
    """A `helper` that returns a slice of an array, which in a `kernel` only a pasted body may do."""
    return cast(Function, numba.njit(inline="always")(function))


@cache
def _cache_folder(module: str) -> str | None:
    """Where the kernels of `module` are cached; None if nothing is writable, and then each run compiles.

    Numba notices edits to a kernel's own file only. Naming the folder after the sources that the module
    imports keeps an upgrade from running old helpers. Nor does it tell code with bounds checks from code without.
    """
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("epimine")
    digest = hashlib.sha256(bytes(bool(numba.config.BOUNDSCHECK)))
    for name in sorted(_with_imports(module, set())):
        digest.update(_source_of(name))
    folder = Path(root, f"{module}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def _with_imports(module: str, found: set[str]) -> set[str]:
    """`module` and the modules of this package that it imports at its top, directly or not."""
    found.add(module)
    for imported in _imports_of(module):
        if imported not in found:
            _with_imports(imported, found)
    return found


@cache
def _imports_of(module: str) -> list[str]:
    return [name.decode() for name in re.findall(rb"\nfrom (epimine\.[\w.]+) import", _source_of(module))]


@cache
def _source_of(module: str) -> bytes:
    return Path(import_module(module).__file__ or "").read_bytes()


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("epimine."):
            self.given = True
            warn("Compiling kernels for this machine. It takes some seconds, on first use only.")
            if _cache_folder(module):
                rehearsal.begin()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
