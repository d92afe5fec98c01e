"""The sorted columns of a table, straight from records in dictionary order.

An episode's text is the beginning of its first extension's, and shares its bytes.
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
from epimine.graph.views import from_views, write_view_from
from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, Positions, in_huge_pages, signed, unshared_zeros, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_short
from epimine.runtime.vectors import VECTOR_BYTES, load, store
from epimine.search.serial.ordering import Classes, Share, order_rows, shares_of
from epimine.search.serial.state import Extent, Piece, Records
from epimine.search.threshold import Columns

_ROWS_WORTH_THREADS = 30_000
_ROWS_PER_SHARE = 10_000  # of texts, whose lengths differ too much for equal shares to end together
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


class _Target(NamedTuple):
    text: Bytes
    views: Ints
    places: Positions  # for each answer, the row of its view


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
    shares = shares_of(pieces, answers, rows // _ROWS_PER_SHARE + 1 if threads > 1 else 1)

    # Threads take long to wake, so each round has tasks of two kinds.
    tasks: list[Callable] = [partial(order_rows, pieces, answers, classes, ranks, threads)]
    tasks += [partial(_measure_texts, words, share, extent.largest) for share in shares]
    order, *lengths = run_short(call, tasks, threads)
    begins = [0, *accumulate(lengths)]
    if (needed := begins[-1] + _BYTES_PER_ROW * rows) > extent.room // 2:
        require_memory(needed)
    views = in_huge_pages(4 * rows, np.int32).reshape(rows, 4)
    target = _Target(in_huge_pages(begins[-1], np.uint8), views, order.places)
    longest_first = sorted(range(len(shares)), key=lengths.__getitem__, reverse=True)
    tasks = [partial(_write_share, words, shares[each], extent.largest, target, begins[each]) for each in longest_first]
    run_short(call, tasks + order.unfinished, threads)
    return Columns(from_views(target.views, target.text), order.sizes, order.supports)


def _measure_texts(words: _Words, share: Share, largest: int) -> int:
    step_ends = unshared_zeros(largest + 1, np.int64)
    return sum(_text_length(words, *piece, step_ends) for piece in share.pieces) + _COPIED_AT_ONCE


def _write_share(words: _Words, share: Share, largest: int, target: _Target, begin: int) -> None:
    step_ends = unshared_zeros(largest + 1, np.int64)
    line = unshared_zeros(largest * words.longest + _COPIED_AT_ONCE + VECTOR_BYTES, np.uint8)
    for piece, rows in zip(*share, strict=True):
        begin = _write_texts(words, *piece, step_ends, line, target.text, begin, target.places[rows], target.views)


def _words_of(texts: list[str], codes: Longs, types: int) -> _Words:
    words = [(ARROW + text).encode() for text in texts]
    text, own_lengths = b"".join([bytes(VECTOR_BYTES), *words, bytes(2 * VECTOR_BYTES)]), list(map(len, words))
    begins, lengths = np.zeros(types, np.int64), np.zeros(types, np.int64)
    begins[codes], lengths[codes] = list(accumulate(own_lengths[:-1], initial=VECTOR_BYTES)), own_lengths
    return _Words(np.frombuffer(text, np.uint8), begins, lengths, max(own_lengths))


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
def _text_length(words: _Words, prefix: Positions, records: Records, answers: Flags, ends: Longs) -> int:
    """How many bytes `_write_texts` takes. Here the first step is counted with an arrow, which is then taken off."""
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
    places: Positions,
    views: Ints,
) -> int:
    """Write the answers' texts from `place` on, and their views at their `places`. Returns where they end.

    `line` holds the text in hand, and `ends` where its steps end there. `shared` says how much of it the
    last text written still is. A view reads the line, since reading a text straight after its small writes would stall.
    """
    for step in range(len(prefix)):
        word, length = _word_at(words, prefix[step], step + 1)
        _write_step(words.text, word, length, line, ends[step])
        ends[step + 1] = ends[step] + length
    row = shared = first_place = 0
    for index in range(len(records)):
        size, code = signed(records[index].size), unsigned(records[index].code)
        (word, length), begin = _word_at(words, code, size), ends[unsigned(size - 1)]
        ends[unsigned(size)] = begin + length
        _write_step(words.text, word, length, line, begin)
        shared *= shared <= begin
        if answers[index]:
            first_place = first_place if shared else place
            _copy_line(line, shared & -VECTOR_BYTES, begin + length, text, first_place)
            place, shared = first_place + begin + length, begin + length
            prefetch(views, 4 * places[unsigned(min(row + _AHEAD, len(places) - 1))])
            write_view_from(line, 0, first_place, shared, views[places[unsigned(row)]])
            row += 1
    return place
