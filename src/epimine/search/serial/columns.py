"""The sorted columns of a table, straight from records in dictionary order.

An episode's text is the beginning of its first extension's, and shares its bytes.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.episodes import quote
from epimine.graph.graph import in_dictionary_order
from epimine.graph.texts import ARROW
from epimine.graph.views import copy_bytes, from_views, write_view_from
from epimine.runtime.arrays import Bytes, Flags, Ints, Longs, Positions, signed, unshared_zeros, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import equal_cuts, run_short
from epimine.runtime.vectors import VECTOR_BYTES, load, store
from epimine.search.serial.ordering import Classes, Share, order_rows, shares_of
from epimine.search.serial.state import Piece, Records
from epimine.search.threshold import Columns

_ROWS_WORTH_THREADS, _ROWS_WORTH_SORTERS = 30_000, 120_000
_ROWS_PER_SHARE = 10_000  # of texts, whose lengths differ too much for equal shares to end together
_BYTES_PER_ROW = 24  # for its order, and again for its view and its frequency
_ARROW_BYTES = len(ARROW)
# From n before its middle, this is a mask for a vector's first n bytes.
_KEPT = np.repeat(np.array([255, 0], np.uint8), VECTOR_BYTES)
_AHEAD = 16  # rows, whose views are prefetched


class _Words(NamedTuple):
    """For each type in use, an arrow and its text. Vectors may be read before them and past them."""

    text: Bytes
    begins: Longs
    lengths: Longs


def sorted_columns(
    type_names: Sequence[str], pieces: list[Piece], text_ranks: Callable[[], Longs], threads: int
) -> Columns | None:
    """None where keys would not fit. `text_ranks` is asked where dictionary order is not that of the texts."""
    records = sum(len(piece.records) for piece in pieces)
    threads, is_used = threads if records > _ROWS_WORTH_THREADS else 1, np.zeros(len(type_names), np.bool_)

    def survey(some: list[Piece]) -> list[tuple[int, int, int]]:
        return [_survey(piece.records, piece.answers, is_used) for piece in some]

    sorters = threads if records > _ROWS_WORTH_SORTERS else 1
    parts = [pieces[first:stop] for first, stop in pairwise(equal_cuts(len(pieces), sorters))]
    counts, highests, largests = zip((0, 0, 0), *chain(*run_short(survey, parts, sorters)), strict=True)
    rows, largest = sum(counts), max(largests)
    classes = Classes(max(highests), largest.bit_length())
    if not rows or records >= 2**32 or classes.number << (records + len(type_names)).bit_length() > 2**63:
        return None
    codes = np.flatnonzero(is_used)
    texts = [quote(type_names[code]) for code in codes.tolist()]
    answers, ranks = list(counts[1:]), None if in_dictionary_order(texts) else text_ranks()
    require_memory(_BYTES_PER_ROW * rows)
    order = order_rows(shares_of(pieces, answers, sorters), classes, ranks, sorters)
    words, shares = _words_of(texts, codes, len(type_names)), shares_of(pieces, answers, rows // _ROWS_PER_SHARE + 1)
    return Columns(_texts_of(words, shares, order.places, largest, threads), order.sizes, order.supports)


def _texts_of(words: _Words, shares: list[Share], places: Positions, largest: int, threads: int) -> pl.Series:
    def measure(share: Share) -> int:
        step_ends = unshared_zeros(largest + 1, np.int64)
        return sum(_text_length(words, *piece, step_ends) for piece in share.pieces) + VECTOR_BYTES

    begins = [0, *accumulate(run_short(measure, shares, threads))]
    require_memory(begins[-1] + _BYTES_PER_ROW * len(places))
    text, views = np.empty(begins[-1], np.uint8), np.empty((len(places), 4), np.int32)

    def write(number: int) -> None:
        step_ends, begin = unshared_zeros(largest + 1, np.int64), begins[number]
        line = unshared_zeros(largest * int(words.lengths.max()) + 2 * VECTOR_BYTES, np.uint8)
        for piece, rows in zip(*shares[number], strict=True):
            begin = _write_texts(words, *piece, step_ends, line, text, begin, places[rows], views)

    run_short(write, np.argsort(-np.diff(begins)).tolist(), threads)  # the longest first
    return from_views(views, text)


def _words_of(texts: list[str], codes: Longs, types: int) -> _Words:
    words = [(ARROW + text).encode() for text in texts]
    begins, lengths = np.zeros((2, types), np.int64)
    lengths[codes] = list(map(len, words))
    begins[codes] = VECTOR_BYTES + np.cumsum(lengths[codes]) - lengths[codes]
    return _Words(
        np.frombuffer(b"".join([bytes(VECTOR_BYTES), *words, bytes(2 * VECTOR_BYTES)]), np.uint8), begins, lengths
    )


@kernel
def _survey(records: Records, answers: Flags, is_used: Flags) -> tuple[int, int, int]:
    """Mark the records' types. Returns the number of answers, the highest support and the largest size."""
    count = highest = largest = 0
    for index in range(len(records)):
        record = records[index]
        count, highest, largest = count + answers[index], max(highest, record.support), max(largest, record.size)
        if not is_used[unsigned(record.code)]:  # threads share it
            is_used[unsigned(record.code)] = True
    return count, highest, largest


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
            copy_bytes(line, shared & -VECTOR_BYTES, begin + length, text, first_place + (shared & -VECTOR_BYTES))
            place, shared = first_place + begin + length, begin + length
            prefetch(views, 4 * places[unsigned(min(row + _AHEAD, len(places) - 1))])
            write_view_from(line, 0, first_place, shared, views[places[unsigned(row)]])
            row += 1
    return place
