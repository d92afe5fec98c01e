"""Numba's compiler, less the work that kernels do not need. It rests on Numba's private parts."""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import (
    codegen,
    compiler,
    registry,
    targetconfig,
    typed_passes,
    untyped_passes,
)
from numba.core.typing import templates
from numba.extending import lower_builtin

from epimine.runtime.lowering import KernelLowering

# They serve inner functions and arithmetic on whole arrays, and are slow to find that there is none.
_NEEDLESS_PASSES = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)


class _KernelLibrary(codegen.JITCodeLibrary):
    """The code of a kernel, of all that it calls, and of the wrapper through which Python calls it."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # it is long, and does little but call Python's own functions
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.update({"noinline", "optnone"})
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Only tidy up. Numba would run most passes here, which all run again once the helpers are linked in."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """A call passes seven fields of every array in its tuples. LLVM drops the unused ones of private functions."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
                if "7epimine" in function.name and b"alwaysinline" not in b" ".join(function.attributes):
                    function.add_function_attribute("noinline")
        super()._optimize_final_module()


class _HelperLibrary(_KernelLibrary):
    """Code that is only linked into a kernel, and optimised as part of it.

    Numba would optimise each helper with all that it calls, and make machine code of it that nothing runs.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OverloadFlags(compiler.Flags):
    """The flags for Numba's own functions, such as `min`, which it looks up by them at every operator.

    One instance serves all kernels, so each such function is compiled once, and the flags are quick to compare.
    """

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


_OVERLOAD_FLAGS = _OverloadFlags()
_OVERLOAD_FLAGS.error_model, _OVERLOAD_FLAGS.nrt = "numpy", False


class _CachingTyper:
    """Numba's typing context, with a memory: it would try every overload of `+` for each sum, in every pass."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._resolve = cache(lambda function, arguments: context.resolve_function_type(function, arguments, {}))

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return self._context.resolve_function_type(function, arguments, keywords)
        return self._resolve(function, tuple(arguments))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


_typer_of = cache(_CachingTyper)


@cache
def _size_of(kind: Any) -> int:
    """Numba asks for each variable, and has LLVM parse a module for each answer."""
    return int(registry.cpu_target.target_context.get_abi_sizeof(kind))


def _run_passes(pipeline: Any, state: Any) -> None:
    """Run the passes without two costs of Python's own.

    The compiler makes so many objects that the garbage collector would go through them all again and again. And Python
    keeps frames in small blocks, each of which it gives back to the system at once: deep calls would make and free one
    thousands of times. This function's frame is made so large that it opens a block with room for all of them.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with targetconfig.ConfigStack().enter(_OVERLOAD_FLAGS):
            pipeline.run(state)
    finally:
        if was_enabled:
            gc.enable()


_run_passes.__code__ = _run_passes.__code__.replace(co_stacksize=2**16)


class KernelCompiler(compiler.CompilerBase):
    """Compiles one kernel or helper for one set of argument types."""

    def _compile_core(self) -> Any:
        state = self.state
        state.typingctx = _typer_of(state.typingctx)
        state.targetctx.get_abi_sizeof = _size_of
        if state.library is None:
            state.library = _KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (KernelLowering if step is typed_passes.NativeLowering else step, title)
            for step, title in pipeline.passes
            if step not in _NEEDLESS_PASSES
        ]
        pipeline.finalize()
        _run_passes(pipeline, state)
        return state.cr


def offer_to_kernels(function: Callable[..., Any], always_inline: bool) -> None:
    """Let kernels call a function, with positional arguments."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.error_model, flags.forceinline = "numpy", always_inline
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
        library = _HelperLibrary(target.codegen(), function.__name__)
        return KernelCompiler(typing, target, library, arguments, None, flags, {}).compile_extra(function)

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords:
                raise TypeError(f"Kernels give {function.__name__} positional arguments only.")
            return compiled(tuple(map(types.unliteral, arguments))).signature

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature.replace(args=result.fndesc.argtypes), arguments)
