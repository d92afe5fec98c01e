"""The texts of episodes in dictionary order, as Arrow's string views.

A view is a place in a buffer, so an episode shares the bytes of its first extension, and sorting moves no text.
"""

from typing import NamedTuple

from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, Positions, signed, unsigned
from epimine.runtime.jit import kernel
from epimine.runtime.linking import inline
from epimine.search.serial.state import Table
from epimine.search.serial.vectors import VECTOR_BYTES, load, store

BUFFER_BITS = 30  # a view has 31 bits for its place, so a buffer begins every 2**BUFFER_BITS bytes
_MOST_INLINE = 12  # so short a text lies in its view


class Words(NamedTuple):
    """For each type in use, an arrow and its text."""

    text: Bytes
    offsets: Longs
    word_of: Ints
    arrow: int  # its length


@kernel
def survey(records: Table, answers: Flags, is_used: Flags) -> tuple[int, int, int]:
    """Mark the records' types. Returns the number of answers, the highest support and the largest size."""
    count = highest = largest = 0
    for index in range(len(records)):
        record = records[index]
        count, highest, largest = count + answers[index], max(highest, record.support), max(largest, record.size)
        is_used[unsigned(record.code)] = True
    return count, highest, largest


@kernel
def write_keys(
    records: Table, answers: Flags, highest: int, size_bits: int, row_bits: int, row: int, keys: Longs
) -> None:
    """From `row` on, a number for each answer that sorts by support descending, then size, then row."""
    for index in range(len(records)):
        if answers[index]:
            record = records[index]
            keys[unsigned(row)] = ((highest - record.support) << size_bits | record.size) << row_bits | row
            row += 1


@kernel
def read_keys(keys: Longs, highest: int, size_bits: int, row_bits: int, supports: Longs, sizes: Longs) -> None:
    for index in range(len(keys)):
        supports[index] = highest - (keys[index] >> row_bits + size_bits)
        sizes[index] = keys[index] >> row_bits & (1 << size_bits) - 1


@kernel
def gather_views(keys: Longs, row_bits: int, views: Longs, gathered: Longs) -> None:
    for index in range(len(keys)):
        row = unsigned(keys[index] & (1 << row_bits) - 1)
        gathered[index, 0], gathered[index, 1] = views[row, 0], views[row, 1]


@inline
def _copy(source: Bytes, begin: int, end: int, target: Bytes, place: int) -> None:
    """It may write a vector too much."""
    for index in range(begin, end, VECTOR_BYTES):
        store(target, place + index - begin, load(source, index))


@kernel
def write_texts(
    words: Words,
    prefix: Positions,
    records: Table,
    answers: Flags,
    line: Bytes,
    ends: Longs,
    text: Bytes,
    place: int,
    views: Ints,
) -> int:
    """Write the answers' texts from `place` on, and their views. Returns the place after; with no `text`, only that.

    `prefix` is that of the first record. `line` holds the text in hand, after an arrow, and `ends` its steps' ends.
    """
    ends[0] = 0
    row = shared = 0  # the last text that was written is the first `shared` bytes of the line
    first_place = place
    for index in range(-len(prefix), len(records)):
        if index < 0:
            code, size = signed(prefix[index]), len(prefix) + index + 1
        else:
            code, size = signed(records[unsigned(index)].code), signed(records[unsigned(index)].size)
        word, begin = unsigned(words.word_of[unsigned(code)]), ends[unsigned(size - 1)]
        end = ends[unsigned(size)] = begin + words.offsets[word + unsigned(1)] - words.offsets[word]
        shared = shared if shared <= begin else 0
        if len(text):
            _copy(words.text, words.offsets[word], words.offsets[word + unsigned(1)], line, begin)
        if index < 0 or not answers[unsigned(index)]:
            continue
        known = max(shared, words.arrow)
        first_place = first_place if shared else place
        if len(text):
            _copy(line, known, end, text, place)
            _write_view(text, first_place, end - words.arrow, views[unsigned(row)])
        place, shared, row = place + end - known, end, row + 1
    return place


@inline
def _write_view(text: Bytes, place: int, length: int, view: Ints) -> None:
    view[0], view[1] = length, _four_bytes(text, place, length)
    if length > _MOST_INLINE:
        view[2], view[3] = place >> BUFFER_BITS, place & (1 << BUFFER_BITS) - 1
    else:
        view[2], view[3] = _four_bytes(text, place + 4, length - 4), _four_bytes(text, place + 8, length - 8)


@inline
def _four_bytes(text: Bytes, place: int, length: int) -> int:
    """As a little-endian number, with zeros after `length` bytes."""
    number = 0
    for index in range(4):
        number |= text[unsigned(place + index)] << 8 * index
    return number & (1 << 8 * min(max(length, 0), 4)) - 1
