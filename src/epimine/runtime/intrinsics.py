"""Processor instructions that Numba does not offer: counting bits, an atomic count, prefetching and copying."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def trailing_zeros(context: Any, word: Any) -> Any:
    """The word must not be 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def count_ones(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def take_number(context: Any, counter: Any) -> Any:
    """Add one to `counter[0]` and return what it was, in one step that no other thread can split."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", place, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Begin to load an element of a contiguous array into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, to keep, data
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def copy_span(typing: Any, source: Any, target: Any, first: Any, stop: Any) -> Any:
    """`target[first:stop] = source[first:stop]`, which compiles far more slowly. Both must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [context.make_array(source)(context, builder, each) for each in arguments[:2]]
        first, stop = arguments[2:]
        stop = builder.select(builder.icmp_signed("<", stop, arrays[0].nitems), stop, arrays[0].nitems)
        with builder.if_then(builder.icmp_signed("<", first, stop)):
            if context.enable_boundscheck:
                for end in (first, builder.sub(stop, stop.type(1))):
                    cgutils.do_boundscheck(context, builder, end, arrays[1].nitems)
            origin, place = (builder.gep(array.data, [first]) for array in arrays)
            cgutils.raw_memcpy(builder, place, origin, builder.sub(stop, first), arrays[0].itemsize)
        return context.get_dummy_value()

    return (types.void(source, target, types.int64, types.int64), generate) if source == target else None
