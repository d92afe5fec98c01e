"""The sorted columns of a table, straight from records in dictionary order.

That order is also the texts' among episodes of one size, so one sort of 64-bit keys orders the rows. An episode's text
is the beginning of its first extension's, and shares its bytes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from operator import call
from typing import NamedTuple

import numpy as np

from epimine.episodes import quote
from epimine.graph.graph import in_dictionary_order
from epimine.graph.texts import ARROW
from epimine.graph.views import copy_bytes, from_views, write_view
from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, Positions, signed, unsigned
from epimine.runtime.jit import kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_short
from epimine.runtime.vectors import VECTOR_BYTES
from epimine.search.serial.state import Piece, Records
from epimine.search.threshold import Columns

_ROWS_WORTH_THREADS = 30_000
_FEW_RANKS = 2**14  # pairs of a support and a size
_BYTES_PER_ROW = 64  # beside its text
_ARROW_BYTES = len(ARROW)


class _Words(NamedTuple):
    """For each type in use, an arrow and its text."""

    text: Bytes
    begins: Longs
    lengths: Longs


class _KeyLayout(NamedTuple):
    """A key has, from its high bits to its low ones, the highest support less its own, its size, and its row."""

    highest: int
    size_bits: int
    row_bits: int


def sorted_columns(type_names: Sequence[str], pieces: list[Piece], threads: int) -> Columns | None:
    """None where dictionary order is not that of the texts, or keys would not fit."""
    is_used = np.zeros(len(type_names), np.bool_)
    surveys = [_survey(piece.records, piece.answers, is_used) for piece in pieces]
    counts, highests, largests = zip((0, 0, 0), *surveys, strict=True)
    firsts, largest = list(accumulate(counts)), max(largests)
    rows, words = firsts[-1], _words_of(type_names, np.flatnonzero(is_used))
    layout = _KeyLayout(max(highests), largest.bit_length(), rows.bit_length())
    if not rows or words is None or layout.highest.bit_length() + layout.size_bits + layout.row_bits > 63:
        return None

    def step_ends() -> Longs:
        return np.zeros(largest + 1, np.int64)

    places = [0, *accumulate(_text_length(words, *piece, step_ends()) + VECTOR_BYTES for piece in pieces)]
    require_memory(places[-1] + _BYTES_PER_ROW * rows)
    text, views = np.empty(places[-1], np.uint8), np.empty((2 * rows, 4), np.int32)
    keys, supports, sizes = np.empty((3, rows), np.int64)
    ranks = layout.highest + 1 << layout.size_bits
    longest_text = largest * int(words.lengths.max())

    def sort() -> None:
        is_counted = ranks <= max(rows, _FEW_RANKS)
        for piece, first in zip(pieces, firsts, strict=False):
            _write_keys(piece.records, piece.answers, layout, first, sizes if is_counted else keys)  # `sizes` is spare
        if is_counted:
            _sort_by_counting(sizes, layout.row_bits, np.zeros(ranks + 1, np.int64), keys)
        else:
            keys.sort()

    def write(piece: Piece, place: int, first: int) -> None:
        line = np.empty(longest_text + VECTOR_BYTES, np.uint8)
        _write_texts(words, *piece, step_ends(), line, text, place, views[first:])

    def read(share: slice) -> None:
        pairs = views.view(np.int64)
        _read_keys(keys[share], layout, pairs, pairs[rows:][share], supports[share], sizes[share])

    threads = threads if rows > _ROWS_WORTH_THREADS else 1
    writes = [partial(write, *each) for each in zip(pieces, places, firsts, strict=False)]
    tasks: list[Callable] = [sort, *writes]
    run_short(call, tasks, threads)
    step = rows // threads + 1
    run_short(read, [slice(first, first + step) for first in range(0, rows, step)], threads)
    return Columns(from_views(views[rows:], text), sizes, supports)


def _words_of(type_names: Sequence[str], codes: Longs) -> _Words | None:
    texts = [quote(type_names[code]) for code in codes.tolist()]
    if not in_dictionary_order(texts):
        return None
    words = [(ARROW + text).encode() for text in texts]
    begins, lengths = np.zeros((2, len(type_names)), np.int64)
    lengths[codes] = list(map(len, words))
    begins[codes] = np.cumsum(lengths[codes]) - lengths[codes]
    return _Words(np.frombuffer(b"".join([*words, bytes(VECTOR_BYTES)]), np.uint8), begins, lengths)


@kernel
def _survey(records: Records, answers: Flags, is_used: Flags) -> tuple[int, int, int]:
    """Mark the records' types. Returns the number of answers, the highest support and the largest size."""
    count = highest = largest = 0
    for index in range(len(records)):
        record = records[index]
        count, highest, largest = count + answers[index], max(highest, record.support), max(largest, record.size)
        is_used[unsigned(record.code)] = True
    return count, highest, largest


@kernel
def _write_keys(records: Records, answers: Flags, layout: _KeyLayout, row: int, keys: Longs) -> None:
    for index in range(len(records)):
        if answers[index]:
            rank = (layout.highest - records[index].support) << layout.size_bits | records[index].size
            keys[unsigned(row)] = rank << layout.row_bits | row
            row += 1


@kernel
def _sort_by_counting(keys: Longs, row_bits: int, places: Longs, ordered: Longs) -> None:
    """The keys are in the order of their rows, so only their ranks need sorting."""
    for key in keys:
        places[unsigned((key >> row_bits) + 1)] += 1
    for index in range(1, len(places)):
        places[index] += places[index - 1]
    for key in keys:
        rank = unsigned(key >> row_bits)
        ordered[unsigned(places[rank])] = key
        places[rank] += 1


@kernel
def _read_keys(keys: Longs, layout: _KeyLayout, views: Longs, ordered: Longs, supports: Longs, sizes: Longs) -> None:
    for index in range(len(keys)):
        rank, row = keys[index] >> layout.row_bits, unsigned(keys[index] & (1 << layout.row_bits) - 1)
        supports[index], sizes[index] = layout.highest - (rank >> layout.size_bits), rank & (1 << layout.size_bits) - 1
        ordered[index, 0], ordered[index, 1] = views[row, 0], views[row, 1]


@kernel
def _text_length(words: _Words, prefix: Positions, records: Records, answers: Flags, ends: Longs) -> int:
    """How many bytes `_write_texts` takes."""
    for step in range(len(prefix)):
        ends[step + 1] = ends[step] + words.lengths[prefix[step]]
    length = shared = 0
    for index in range(len(records)):
        begin = ends[unsigned(records[index].size - 1)]
        end = ends[unsigned(records[index].size)] = begin + words.lengths[unsigned(records[index].code)]
        shared *= shared <= begin
        if answers[index]:
            length, shared = length + end - max(shared, _ARROW_BYTES), end
    return length


@kernel
def _write_texts(
    words: _Words,
    prefix: Positions,
    records: Records,
    answers: Flags,
    ends: Longs,
    line: Bytes,
    text: Bytes,
    place: int,
    views: Ints,
) -> None:
    """Write the answers' texts from `place` on, and their views.

    `line` holds an arrow and the text in hand, and `ends` where its steps end there. `shared` says how much of it the
    last text written still is.
    """
    for step in range(len(prefix)):
        word, length = words.begins[prefix[step]], words.lengths[prefix[step]]
        copy_bytes(words.text, word, word + length, line, ends[step])
        ends[step + 1] = ends[step] + length
    row = shared = first_place = 0
    for index in range(len(records)):
        size, code = signed(records[index].size), unsigned(records[index].code)
        word, length, begin = words.begins[code], words.lengths[code], ends[unsigned(size - 1)]
        ends[unsigned(size)] = begin + length
        shared *= shared <= begin
        if answers[index]:
            known = max(shared, _ARROW_BYTES)
            first_place = first_place if shared else place
            # The last step comes from `words`: reading it back from the line would wait for its writing.
            copy_bytes(line, known, begin, text, place)
            copy_bytes(words.text, word + max(known - begin, 0), word + length, text, place + max(begin - known, 0))
            place, shared = place + begin + length - known, begin + length
            views[unsigned(row), 0], views[unsigned(row), 1] = shared - _ARROW_BYTES, first_place & 2**31 - 1
            views[unsigned(row), 2] = first_place >> 31
            row += 1
        copy_bytes(words.text, word, word + length, line, begin)
    for view in views[:row]:
        write_view(text, signed(view[2]) << 31 | view[1], signed(view[0]), view)
