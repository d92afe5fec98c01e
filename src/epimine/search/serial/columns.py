"""The sorted columns of a table, straight from records in dictionary order.

An episode's text is the beginning of its first extension's, and shares its bytes.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import call
from typing import NamedTuple

import numpy as np

from epimine.episodes import quote
from epimine.graph.graph import in_dictionary_order
from epimine.graph.texts import ARROW
from epimine.graph.views import from_views_of_buffers, write_view_from
from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, Positions, in_huge_pages, signed, unshared_zeros, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_short
from epimine.runtime.vectors import VECTOR_BYTES, load, store
from epimine.search.serial.ordering import Classes, order_rows
from epimine.search.serial.state import Extent, Piece, Records
from epimine.search.threshold import Columns

_ROWS_WORTH_THREADS = 30_000
_BUFFER_BYTES = 24 * 2**20  # the C library would not use a much larger one again
_BYTES_PER_ROW = 40  # for its view and its three numbers
_ARROW_BYTES = len(ARROW)
# From n before its middle, this is a mask for a vector's first n bytes.
_KEPT = np.repeat(np.array([255, 0], np.uint8), VECTOR_BYTES)
_COPIED_AT_ONCE = 4 * VECTOR_BYTES  # most texts then take one pass of a loop, which is well predicted
_AHEAD = 16  # rows, whose views are prefetched


class _Words(NamedTuple):
    """For each type in use, an arrow and its text. Vectors may be read before them and past them."""

    text: Bytes
    begins: Longs
    lengths: Longs
    longest: int
    mean: int


class _Line(NamedTuple):
    """The text in hand."""

    text: Bytes
    ends: Longs  # of its steps


def sorted_columns(
    type_names: Sequence[str], pieces: list[Piece], extent: Extent, text_ranks: Callable[[], Longs], threads: int
) -> Columns | None:
    """None where keys would not fit. `text_ranks` is asked where dictionary order is not that of the texts."""
    records = sum(len(piece.records) for piece in pieces)
    answers = [int(np.count_nonzero(piece.answers)) for piece in pieces]
    rows, classes = sum(answers), Classes(extent.highest, extent.largest.bit_length())
    if not rows or records >= 2**32 or classes.number << (records + len(type_names)).bit_length() > 2**63:
        return None
    threads, codes = threads if records > _ROWS_WORTH_THREADS else 1, np.flatnonzero(extent.is_used)
    texts = [quote(type_names[code]) for code in codes.tolist()]
    words, ranks = _words_of(texts, codes, len(type_names)), None if in_dictionary_order(texts) else text_ranks()
    if (needed := _BYTES_PER_ROW * rows) > extent.room // 2:
        require_memory(needed)
    order = order_rows(pieces, answers, classes, ranks, threads)
    views = in_huge_pages(4 * rows, np.int32).reshape(rows, 4)
    buffers = _Buffers(words, extent.largest, rows // threads)

    def write(number: int) -> None:
        line = _Line(unshared_zeros(buffers.least_room, np.uint8), unshared_zeros(extent.largest + 1, np.int64))
        for piece, places in zip(order.shares[number].pieces, order.places(number), strict=True):
            _write_piece(words, piece, places, line, buffers, views)

    writes: list[Callable[[], None]] = [partial(write, number) for number in range(len(order.shares))]
    run_short(call, writes + order.unfinished, threads)
    return Columns(from_views_of_buffers(views, buffers.filled()), order.sizes, order.supports)


@dataclass
class _Buffer:
    number: int
    text: Bytes
    used: int = 0


class _Buffers:
    """Each thread writes to one of its own, and takes another when that is full. So no text need be measured first."""

    def __init__(self, words: _Words, largest: int, rows_each: int) -> None:
        self.least_room = largest * words.longest + _COPIED_AT_ONCE + VECTOR_BYTES
        self._first_length = min(rows_each * (largest * words.mean // 2 + 1), _BUFFER_BYTES)
        self._all: list[_Buffer] = []
        self._by_thread: dict[int, _Buffer] = {}
        self._lock = threading.Lock()

    def with_room(self) -> _Buffer:
        """The calling thread's, which can take any one text."""
        buffer = self._by_thread.get(threading.get_ident())
        if buffer is None or buffer.used + self.least_room > len(buffer.text):
            length = (self._first_length if buffer is None else _BUFFER_BYTES) + self.least_room
            require_memory(length if buffer is None else 2 * length)  # less is taken to fit without asking
            text = in_huge_pages(length, np.uint8)
            with self._lock:
                buffer = self._by_thread[threading.get_ident()] = _Buffer(len(self._all), text)
                self._all.append(buffer)
        return buffer

    def filled(self) -> list[Bytes]:
        return [buffer.text[: buffer.used] for buffer in self._all]


def _write_piece(words: _Words, piece: Piece, places: Positions, line: _Line, buffers: _Buffers, views: Ints) -> None:
    prefix, records, answers = piece
    while len(places):
        buffer = buffers.with_room()
        done, rows, buffer.used = _write_texts(
            words, prefix, records, answers, places, line, buffer.text, buffer.number, buffer.used, views
        )
        prefix, records, answers, places = prefix[:0], records[done:], answers[done:], places[rows:]


def _words_of(texts: list[str], codes: Longs, types: int) -> _Words:
    words = [(ARROW + text).encode() for text in texts]
    text, own_lengths = b"".join([bytes(VECTOR_BYTES), *words, bytes(2 * VECTOR_BYTES)]), list(map(len, words))
    begins, lengths = np.zeros(types, np.int64), np.zeros(types, np.int64)
    begins[codes], lengths[codes] = list(accumulate(own_lengths[:-1], initial=VECTOR_BYTES)), own_lengths
    return _Words(np.frombuffer(text, np.uint8), begins, lengths, max(own_lengths), sum(own_lengths) // len(words))


@inline
def _word_at(words: _Words, code: int, size: int) -> tuple[int, int]:
    """Where the word for an episode's last step begins, and its length. A first step has no arrow."""
    skipped = _ARROW_BYTES * (size == 1)
    return words.begins[code] + skipped, words.lengths[code] - skipped


@inline
def _write_step(words: Bytes, word: int, length: int, line: Bytes, begin: int) -> None:
    """The line is written and read in the same whole vectors. A read that spanned two writes would wait for both."""
    place = begin & -VECTOR_BYTES
    kept, old = load(_KEPT, VECTOR_BYTES + place - begin), load(line, place)
    new = load(words, word + place - begin)
    store(line, place, new ^ (new ^ old) & kept)
    while True:  # once in any case, which is easier to predict
        place += VECTOR_BYTES
        store(line, place, load(words, word + place - begin))
        if place + VECTOR_BYTES >= begin + length:
            return


@inline
def _copy_line(line: Bytes, begin: int, end: int, text: Bytes, place: int) -> None:
    """A part of it, as if the whole were copied to `place`. It may write up to _COPIED_AT_ONCE too many."""
    while True:
        for offset in range(0, _COPIED_AT_ONCE, VECTOR_BYTES):
            store(text, place + begin + offset, load(line, begin + offset))
        begin += _COPIED_AT_ONCE
        if begin >= end:
            return


@kernel
def _write_texts(
    words: _Words,
    prefix: Positions,
    records: Records,
    answers: Flags,
    places: Positions,
    line: _Line,
    text: Bytes,
    buffer: int,
    used: int,
    views: Ints,
) -> tuple[int, int, int]:
    """Add the answers' texts to a buffer's `text` while they fit, and write their views at their `places`.

    Returns how many records and answers are done, and how much of the buffer is now used. `shared` says how much of the
    line the last text written still is. A view reads the line, since reading a text straight after its small writes
    would stall.
    """
    ends = line.ends
    for step in range(len(prefix)):
        word, length = _word_at(words, prefix[step], step + 1)
        _write_step(words.text, word, length, line.text, ends[step])
        ends[step + 1] = ends[step] + length
    row = shared = first_place = 0
    for index in range(len(records)):
        if used + len(line.text) > len(text):
            return index, row, used
        size, code = signed(records[index].size), unsigned(records[index].code)
        (word, length), begin = _word_at(words, code, size), ends[unsigned(size - 1)]
        ends[unsigned(size)] = begin + length
        _write_step(words.text, word, length, line.text, begin)
        shared *= shared <= begin
        if answers[index]:
            first_place = first_place if shared else used
            _copy_line(line.text, shared & -VECTOR_BYTES, begin + length, text, first_place)
            used, shared = first_place + begin + length, begin + length
            prefetch(views, 4 * places[unsigned(min(row + _AHEAD, len(places) - 1))])
            write_view_from(line.text, 0, buffer, first_place, shared, views[places[unsigned(row)]])
            row += 1
    return len(records), row, used
