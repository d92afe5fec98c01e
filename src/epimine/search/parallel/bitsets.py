"""A set's baskets, as a bitset less most of its empty words; and the supports of its extensions (Zaki's Eclat)."""

from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.intrinsics import count_ones
from epimine.runtime.jit import helper, inline
from epimine.search.parallel.baskets import BY_COUNT, BY_LENGTH
from epimine.search.parallel.matrix import FIRST_GROUP, GROUP_ENDS, GROUP_PLANES, LAST_GROUP, Matrix
from epimine.search.parallel.state import Records


@inline
def intersect(words: Records, first: int, stop: int, bits: Longs, row: int, target: int) -> int:
    """Write the words `first` to `stop`, less the bits that a row lacks, from `target` on. Returns their end."""
    count, zeros = stop - first, 0
    for index in range(count):
        word, written = words[unsigned(first + index)], words[unsigned(target + index)]
        common = word.bits & bits[unsigned(row + word.place)]
        written.place, written.bits = word.place, common
        zeros += common == 0
    if 4 * zeros <= count:  # Dropping a few would cost more than it saves.
        return target + count
    for index in range(unsigned(target), unsigned(target + count)):
        place, common = words[index].place, words[index].bits
        words[unsigned(target)].place, words[unsigned(target)].bits = place, common
        target += common != 0
    return target


@helper
def row_has_all(words: Records, bits: Longs, row: int) -> bool:
    index = 0
    while index < len(words) and not words[index].bits & ~bits[unsigned(row + words[index].place)]:
        index += 1
    return index == len(words)


@inline
def _count_bits(
    words: Records, shifts: Longs, is_weighted: bool, bits: Longs, stride: int, extensions: Records
) -> None:
    """Four extensions at a time share each load of a word."""
    last = len(extensions) - 1
    for first in range(0, len(extensions), 4):
        one, two = extensions[unsigned(first)], extensions[unsigned(min(first + 1, last))]
        three, four = extensions[unsigned(min(first + 2, last))], extensions[unsigned(min(first + 3, last))]
        rows = one.rank * stride, two.rank * stride, three.rank * stride, four.rank * stride
        a = b = c = d = 0
        for index in range(unsigned(len(words))):
            place, held, shift = words[index].place, words[index].bits, shifts[index] if is_weighted else 0
            a += count_ones(held & bits[unsigned(rows[0] + place)]) << shift
            b += count_ones(held & bits[unsigned(rows[1] + place)]) << shift
            c += count_ones(held & bits[unsigned(rows[2] + place)]) << shift
            d += count_ones(held & bits[unsigned(rows[3] + place)]) << shift
        one.support, two.support, three.support, four.support = a, b, c, d


@inline
def _count_groups(words: Records, matrix: Matrix, row: int) -> int:
    groups, counted = 0, -1
    for word in words:
        held, own = word.bits & matrix.bits[unsigned(row + word.place)], word.place * GROUP_PLANES
        ends = matrix.planes[unsigned(own + GROUP_ENDS)]
        # Adding ones to a group's bits carries into its last bit unless they are all zeros.
        hits = ((held & ~ends) + ~ends | held) & ends
        goes_on = (hits & -ends != 0) & (matrix.planes[unsigned(own + FIRST_GROUP)] == counted)
        groups += count_ones(hits) - goes_on
        counted += matrix.planes[unsigned(own + LAST_GROUP)] - counted & hits >> 63
    return groups


@helper
def count_extensions(
    weighing: int,
    planes: int,
    matrix: Matrix,
    stride: int,
    words: Records,
    extensions: Records,
    terms: Records,
    shifts: Longs,
) -> None:
    """Set the support of each extension of the set whose baskets are `words`."""
    if weighing == BY_COUNT:
        _count_bits(words, shifts, False, matrix.bits, stride, extensions)
    elif weighing == BY_LENGTH:
        count = 0
        for word in words:
            for plane in range(planes):
                held = word.bits & matrix.planes[unsigned(word.place * planes + plane)]
                terms[unsigned(count)].place, terms[unsigned(count)].bits = word.place, held
                shifts[unsigned(count)] = plane
                count += signed(held != 0)
        _count_bits(terms[:count], shifts, True, matrix.bits, stride, extensions)
    else:
        for extension in extensions:
            extension.support = _count_groups(words, matrix, extension.rank * stride)
