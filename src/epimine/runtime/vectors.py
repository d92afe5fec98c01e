"""Vectors of unsigned integers as values in kernels, which Numba has no type for.

They are LLVM's generic vectors, so a kernel compiles for any processor. `+`, `-`, `&`, `|`, `^` and shifts work lane by
lane, and `>=` gives an integer with a bit for each lane. Under NUMBA_BOUNDSCHECK, loads and stores are checked too.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model

VECTOR_BYTES = 32
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({self.dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes))


def _call(builder: Any, name: str, result: Any, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(result, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}{kind.element}")
    return builder.call(function, vectors)


def _address(context: Any, builder: Any, array_type: Any, arguments: Any, vector: Vector) -> Any:
    """The first two arguments are an array and an index."""
    array, index = context.make_array(array_type)(context, builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), context.get_value_type(vector).as_pointer())


def _loader(size: int) -> Any:
    def load(context: Any, array: Any, index: Any) -> Any:
        vector = Vector(array.dtype, 8 * size // array.dtype.bitwidth)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, array, arguments, vector), align=1)

        return vector(array, types.int64), emit

    return intrinsic(load)


# The 32 or 64 bytes from `array[index]` on.
load, load_double = _loader(VECTOR_BYTES), _loader(2 * VECTOR_BYTES)


@intrinsic
def load_like(context: Any, vector: Any, array: Any, index: Any) -> Any:
    """A vector of the same type, from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments[1:], vector), align=1)

    return (vector(vector, array, types.int64), emit) if array.dtype == vector.dtype else None


@intrinsic
def doubled(context: Any, vector: Any) -> Any:
    """Its lanes, and then the same again."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = list(range(2 * vector.lanes))
        return builder.shuffle_vector(*arguments, *arguments, ir.VectorType(_INDEX, len(lanes))(lanes))

    return Vector(vector.dtype, 2 * vector.lanes)(vector), emit


@intrinsic
def lane_of(context: Any, vector: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.int64), emit


@intrinsic
def lane_sum(context: Any, vector: Any) -> Any:
    """For 64-bit lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.add", arguments[0].type.element, *arguments)

    return types.int64(vector), emit


@intrinsic
def ones_by_lane(context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "ctpop", arguments[0].type, *arguments)

    return vector(vector), emit


@intrinsic
def store(context: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments, vector), align=1)
        return context.get_dummy_value()

    return (types.none(array, types.int64, vector), emit) if array.dtype == vector.dtype else None


def _filler(vector: Vector) -> Any:
    def fill(context: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = context.get_value_type(vector)
            first = builder.insert_element(kind(None), arguments[0], _INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.lanes)(None))

        return vector(vector.dtype), emit

    return intrinsic(fill)


# One number in every lane.
all_bytes, all_shorts, all_ints = (_filler(Vector(dtype)) for dtype in (types.uint8, types.uint16, types.uint32))


def _resizer(dtype: Any) -> Any:
    def resize(context: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cast = builder.zext if dtype.bitwidth > vector.dtype.bitwidth else builder.trunc
            return cast(arguments[0], context.get_value_type(signature.return_type))

        return Vector(dtype, vector.lanes)(vector), emit

    return intrinsic(resize)


# As many lanes, but of another width.
as_shorts, as_ints = _resizer(types.uint16), _resizer(types.uint32)


@intrinsic
def all_like(context: Any, vector: Any, number: Any) -> Any:
    """A vector of the same type, with the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(arguments[0], arguments[1], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.lanes)(None))

    return vector(vector, vector.dtype), emit


def _lanewise(name: str) -> Any:
    def combine(context: Any, one: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _call(builder, name, arguments[0].type, *arguments)

        return one(one, one), emit

    return intrinsic(combine)


lesser, greater, capped_sum, capped_difference = map(_lanewise, ("umin", "umax", "uadd.sat", "usub.sat"))


@intrinsic
def tally_at_most(context: Any, tallies: Any, one: Any, other: Any) -> Any:
    """`tallies`, with one more in each lane where `one <= other`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        holds = builder.icmp_unsigned("<=", *arguments[1:])
        return builder.sub(arguments[0], builder.sext(holds, arguments[0].type))

    return tallies(tallies, one, other), emit


@intrinsic
def permute(context: Any, vector: Any, order: Any) -> Any:
    """For 32-bit lanes: lane i is lane `order[i]` of `vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, places = arguments
        # LLVM has no generic shuffle by a variable, and does not see that the loop below is one.
        if "+avx2" in context.codegen().magic_tuple()[2].split(","):
            kind = ir.FunctionType(source.type, [source.type] * 2)
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd"), arguments)
        result = source
        for lane in map(_INDEX, range(vector.lanes)):
            value = builder.extract_element(source, builder.extract_element(places, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(vector, order), emit


@intrinsic
def shifted_in(context: Any, before: Any, vector: Any) -> Any:
    """The last lane of `before`, and then all but the last of `vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
        return builder.shuffle_vector(*arguments, ir.VectorType(_INDEX, vector.lanes)(list(lanes)))

    return vector(vector, vector), emit


@intrinsic
def append_bits(context: Any, vector: Any, bits: Any) -> Any:
    """Each lane doubled, plus the bit of `bits` that has the lane's number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, word = arguments
        flags = builder.bitcast(
            builder.trunc(word, ir.IntType(vector.lanes)), ir.VectorType(ir.IntType(1), vector.lanes)
        )
        return builder.sub(builder.add(lanes, lanes), builder.sext(flags, lanes.type))

    return vector(vector, types.int64), emit


def _overload(symbol: Any, emit: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    """Give an operator a meaning for two vectors of one type."""

    @templates.infer_global(symbol)
    class Typing(templates.AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            one, other = arguments
            return (result or one)(one, other) if isinstance(one, Vector) and one == other else None

    lower_builtin(symbol, Vector, Vector)(lambda context, builder, signature, arguments: emit(builder, *arguments))


def _at_least(builder: Any, one: Any, other: Any) -> Any:
    bits = builder.bitcast(builder.icmp_unsigned(">=", one, other), ir.IntType(one.type.count))
    return builder.zext(bits, ir.IntType(64))


_overload(operator.add, ir.IRBuilder.add)
_overload(operator.sub, ir.IRBuilder.sub)
_overload(operator.and_, ir.IRBuilder.and_)
_overload(operator.or_, ir.IRBuilder.or_)
_overload(operator.xor, ir.IRBuilder.xor)
_overload(operator.lshift, ir.IRBuilder.shl)
_overload(operator.rshift, ir.IRBuilder.lshr)
_overload(operator.ge, _at_least, types.int64)
