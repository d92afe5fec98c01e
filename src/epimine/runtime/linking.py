"""Functions that only kernels call, which are optimised once: as part of the kernel.

Numba's own way optimises each function with all that it calls, and makes machine code of it that nothing runs. In a
kernel that is several calls deep, that doubles the time to compile.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry
from numba.core.typing import templates
from numba.extending import lower_builtin

from epimine.runtime.jit import Function


class _Library(codegen.JITCodeLibrary):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes so many objects that the garbage collector would go through them all again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _link(function: Callable[..., Any], always_inline: bool) -> None:
    """Let kernels call a function, with positional arguments."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.error_model, flags.forceinline = "numpy", always_inline
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
        library = _Library(target.codegen(), function.__name__)
        with _without_collection():
            return compiler.compile_internal(typing, target, library, function, arguments, None, flags, {})

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)


def helper(function: Function) -> Function:
    """As `jit.helper`."""
    _link(function, always_inline=False)
    return function


def inline(function: Function) -> Function:
    """As `jit.inline`."""
    _link(function, always_inline=True)
    return function
