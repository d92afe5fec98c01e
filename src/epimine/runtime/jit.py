"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from epimine.runtime import precompile
from epimine.runtime.kernel_cache import KernelCache, can_save
from epimine.runtime.messages import warn

Function = TypeVar("Function", bound=Callable[..., Any])

# A wrapper for C callers would hold a second copy of each function, and take as long again to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is cached on disk.

    It may make no arrays, and so can do without counting references to them. Those counts are atomic: threads that
    pass shared arrays to helpers would spend their time fighting over them.
    """
    compiled = numba.njit(nogil=True, _nrt=False, **_OPTIONS)(function)
    KernelCache(function).attach_to(compiled)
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


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("epimine."):
            self.given = True
            warn(
                "Compiling kernels for this machine. Each feature takes some seconds, on first use only; "
                "`epimine compile` does them all ahead."
            )
            if can_save():
                precompile.begin()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
