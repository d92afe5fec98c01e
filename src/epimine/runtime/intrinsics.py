"""The processor's instructions on the bits of a word, which Numba does not offer."""

from typing import Any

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
