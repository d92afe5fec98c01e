"""Numba's translation to LLVM, with short cuts for what kernels do most, and a hint for their loops."""

import operator
from functools import cache
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import analysis, compiler_machinery, lowering, typed_passes
from numba.extending import models, register_model


class _Unsplit(types.Type):
    """An argument that is passed as one value. Numba would take a tuple of arrays apart and build it again."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"unsplit({kind})")

    @property
    def key(self) -> Any:
        return self.kind


@register_model(_Unsplit)
class _UnsplitModel(models.PrimitiveModel):
    def __init__(self, manager: Any, unsplit: _Unsplit) -> None:
        super().__init__(manager, unsplit, manager.lookup(unsplit.kind).get_value_type())


@cache
def _typed_operator(typing: Any, operation: Any, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    function = typing.resolve_value_type(operation)
    return function, function.get_call_type(typing, arguments, {})


def _is_of_one_item(signature: Any) -> bool:
    array, index = signature.args[:2]
    return isinstance(array, types.Array) and array.ndim == 1 and array.aligned and isinstance(index, types.Integer)


def _without_unrolling(module: Any) -> Any:
    """Most loops of kernels are short, so unrolling those of unknown length only adds branches to mispredict."""
    hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # LLVM knows a loop's node by its naming itself first
    return loop


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        headers = analysis.compute_cfg_from_blocks(self.blocks).loops()
        self._loop_hints = {header: _without_unrolling(self.module) for header in headers}
        if self.fndesc.inline:
            self.fndesc.argtypes = tuple(map(_Unsplit, self.fndesc.argtypes))

    def lower_inst(self, instruction: Any) -> None:
        """LLVM reads a loop's hints from the jumps to its beginning."""
        super().lower_inst(instruction)
        for target in instruction.get_targets() if instruction.is_terminator else ():
            if target in self._loop_hints:
                self.builder.block.terminator.set_metadata("llvm.loop", self._loop_hints[target])

    def delvar(self, name: str) -> None:
        """No references are counted, so the end of a variable needs no code."""

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        if operation is operator.pow:  # a constant exponent has code of its own
            return super().lower_binop(result_type, expression, operation)
        signature = self.fndesc.calltypes[expression]
        emit = self.context.get_function(*_typed_operator(self.context.typing_context, operation, signature.args))
        operands = self._cast_var(expression.lhs, signature.args[0]), self._cast_var(expression.rhs, signature.args[1])
        return self.context.cast(self.builder, emit(self.builder, operands), signature.return_type, result_type)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not _is_of_one_item(signature):
            return super().lower_getitem(result_type, expression, array, index, signature)
        item = self.context.unpack_value(self.builder, signature.args[0].dtype, self._address(array, index, signature))
        return self.context.cast(self.builder, item, signature.return_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if not _is_of_one_item(signature):
            super().lower_setitem(array, index, value, signature)
            return
        kind, _, value_type = signature.args
        item = self.context.cast(self.builder, self._cast_var(value, value_type), value_type, kind.dtype)
        self.context.pack_value(self.builder, kind.dtype, item, self._address(array, index, signature))

    def _address(self, array: Any, index: Any, signature: Any) -> Any:
        """Numba would copy the array's fields to the stack and read them back twice. The bounds check is its own."""
        from numba.np.arrayobj import basic_indexing  # a run that compiles nothing need not wait for this module

        kind, index_type = signature.args[:2]
        model, value = self.context.data_model_manager[kind], self._cast_var(array, kind)
        fields = {name: model.get(self.builder, value, name) for name in ("data", "shape", "strides")}
        indexing = kind, SimpleNamespace(**fields), [index_type], [self._cast_var(index, index_type)]
        return basic_indexing(self.context, self.builder, *indexing, self.context.enable_boundscheck)[0]


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class KernelLowering(typed_passes.BaseNativeLowering):
    _name = "epimine_lowering"
    lowering_class = _Lower
