"""Extending a prefix for 512 starts at a time, under `windows` or `head` with a window of few ticks.

Each start is one bit. Plane d of a *state* says which starts have matched the prefix within d ticks, and plane d
of a type says which have that type d ticks on. A step is then a running OR of ANDs, and the support is a count of
bits: a start adds one for each matched plane among its last w, where w is the most that it can add.

A *base* is what all extensions of one prefix share: a header, the types, the starts, the planes that count, and
the planes of each type. Planes are stored block by block, BLOCK_WORDS words of each in turn.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from epimine.counting.measures import HEAD_CODE
from epimine.counting.occurrences import end_of, pack, start_of
from epimine.counting.supports import windows_added
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper, inline

BLOCK_WORDS = 8
STARTS, TYPES, BASE_SUPPORT, HEADER = 0, 1, 2, BLOCK_WORDS


@inline
def whole_blocks(words: Any) -> Any:
    return (words + BLOCK_WORDS - 1) & -BLOCK_WORDS


@inline
def state_words(line: Timeline, starts: int) -> int:
    return whole_blocks((starts + 63) >> 6) * line.window


@inline
def _planes_from(starts: int, codes: int) -> int:
    return HEADER + whole_blocks(codes + starts)


@inline
def base_words(line: Timeline, starts: int, codes: int) -> int:
    return _planes_from(starts, codes) + (codes + 1) * state_words(line, starts)


@inline
def _word_of(line: Timeline, index: int) -> int:
    """Where plane 0 keeps the bit of a start."""
    return (index >> 9) * line.window * BLOCK_WORDS + (index >> 6 & BLOCK_WORDS - 1)


@helper
def build_planes(line: Timeline, prefix: Longs, codes: Longs, row_of: Ints, base: Longs, state: Longs) -> None:
    """Turn a list into a base and a state. `row_of` is scratch that is zero before and after."""
    words, first_plane = len(state), _planes_from(len(prefix), len(codes))
    base[STARTS], base[TYPES] = len(prefix), len(codes)
    planes = base[first_plane:]
    for word in range(len(planes)):
        planes[word] = 0
    for row in range(len(codes)):
        base[HEADER + row] = codes[row]
        row_of[codes[row]] = row + 1
    previous = -1
    for index in range(len(prefix)):
        start, word, bit = start_of(prefix[index]), _word_of(line, index), 1 << (index & 63)
        base[HEADER + len(codes) + index] = start
        origin = word - line.times[start] * BLOCK_WORDS
        for position in range(unsigned(end_of(prefix[index])), unsigned(line.reach[start])):
            # The types that are not wanted land in the first planes, which are cleared next.
            planes[unsigned(row_of[line.types[position]] * words + origin + line.times[position] * BLOCK_WORDS)] |= bit
    for word in range(words):
        planes[word] = state[word] = 0
    for index in range(len(prefix)):
        start, word, bit = start_of(prefix[index]), _word_of(line, index), 1 << (index & 63)
        weight = 1 if line.measure == HEAD_CODE else windows_added(line, previous, start, start)
        planes[word + (line.window - weight) * BLOCK_WORDS] |= bit
        state[word + (line.times[end_of(prefix[index]) - 1] - line.times[start]) * BLOCK_WORDS] |= bit
        previous = start
    for block in range(0, words, line.window * BLOCK_WORDS):
        for word in range(block + BLOCK_WORDS, block + line.window * BLOCK_WORDS):
            planes[word] |= planes[word - BLOCK_WORDS]
            state[word] |= state[word - BLOCK_WORDS]
    for code in codes:
        row_of[code] = 0


@inline
def step_planes(
    line: Timeline, base: Longs, rows: Ints, size: int, state: Longs, states: Longs, supports: Longs
) -> None:
    """Write the states and supports of a prefix of `size` steps and each of the base's types number `rows`.

    No prefix ends within fewer ticks than it has steps after the first, so the planes before are left unset.
    """
    counted = base[_planes_from(base[STARTS], base[TYPES]) :]
    for index in range(len(rows)):
        supports[index] = 0
    for first in range(size * BLOCK_WORDS, len(state), line.window * BLOCK_WORDS):
        for index in range(len(rows)):
            steps, extended = (
                counted[unsigned((rows[index] + 1) * len(state)) :],
                states[unsigned(index * len(state)) :],
            )
            supports[index] += _step_block(state, steps, counted, extended, first, line.window - size)


@helper
def list_planes(line: Timeline, base: Longs, size: int, state: Longs, occurrences: Longs) -> int:
    """Turn a state back into a list, with an occurrence for each start that is left, and return its length."""
    length = 0
    for first in range(0, base[STARTS], 64):
        word = _word_of(line, first)
        left = state[word + (line.window - 1) * BLOCK_WORDS]
        while left:
            bit = trailing_zeros(left)
            left &= left - 1
            ticks = line.window
            for plane in range(size - 1, line.window):
                ticks -= state[unsigned(word + plane * BLOCK_WORDS)] >> bit & 1
            start = base[HEADER + base[TYPES] + first + bit]
            last = min(start + ticks, line.reach[start] - 1)  # exact if each tick has one event
            while line.times[last] - line.times[start] > ticks:
                last -= 1
            while line.times[last] - line.times[start] < ticks:
                last = signed(line.after[last])
            occurrences[length] = pack(start, line.after[last])
            length += 1
    return length


@intrinsic
def _step_block(context: Any, state: Any, steps: Any, counted: Any, extended: Any, first: Any, planes: Any) -> Any:
    """For the `planes` planes from word `first`, on whole vectors, which Numba has no type for:

    matched |= state[plane - 1] & steps[plane]; extended[plane] = matched; support += bits(matched & counted[plane])
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, BLOCK_WORDS)
        state, steps, counted, extended = (
            builder.bitcast(
                builder.gep(context.make_array(kind)(context, builder, array).data, [arguments[4]]), vector.as_pointer()
            )
            for kind, array in zip(signature.args[:4], arguments[:4], strict=True)
        )

        def call(name: str, result: Any, value: Any) -> Any:
            kind = ir.FunctionType(result, [vector])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{BLOCK_WORDS}i64"), [value]
            )

        def load(planes: Any, plane: Any) -> Any:
            return builder.load(builder.gep(planes, [plane]), align=8)

        matched, support = (cgutils.alloca_once_value(builder, vector(None)) for _ in range(2))
        with cgutils.for_range(builder, arguments[5]) as loop:
            stepped = builder.and_(load(state, builder.sub(loop.index, word(1))), load(steps, loop.index))
            now = builder.or_(builder.load(matched), stepped)
            builder.store(now, matched)
            builder.store(now, builder.gep(extended, [loop.index]), align=8)
            bits = call("llvm.ctpop", vector, builder.and_(now, load(counted, loop.index)))
            builder.store(builder.add(builder.load(support), bits), support)
        return call("llvm.vector.reduce.add", word, builder.load(support))

    return types.int64(state, steps, counted, extended, types.int64, types.int64), emit
