"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from epimine.runtime.compiler import KernelCompiler, offer_to_kernels
from epimine.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is cached on disk.

    It may make no arrays, and so can do without counting references to them. Those counts are atomic: threads that
    pass shared arrays to helpers would spend their time fighting over them.
    """
    # A wrapper for C callers would hold a second copy of each function, and take as long again to compile.
    options = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    KernelCache(function).attach_to(compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and with positional arguments, as part of each of them."""
    offer_to_kernels(function, always_inline=False)
    return function


def inline(function: Function) -> Function:
    """A `helper` that is always expanded in place: a call copies every field of its tuples of arrays."""
    offer_to_kernels(function, always_inline=True)
    return function


def slicer(function: Function) -> Function:
    """A `helper` that returns a slice of an array, which in a `kernel` only a pasted body may do."""
    return cast(Function, numba.njit(inline="always")(function))
