"""What a parallel search found. It becomes the sorted columns of a table, or a graph."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.episodes import Shape, quote
from epimine.episodes.tree import PUNCTUATION
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import PARALLEL
from epimine.graph.views import copy_bytes, from_views, write_view
from epimine.runtime.arrays import Bytes, Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.sorting import sort_in_shares
from epimine.runtime.threads import equal_cuts, run_short
from epimine.runtime.vectors import VECTOR_BYTES
from epimine.search.parallel.ordering import (
    AHEAD,
    ALONE,
    INNER,
    LAST,
    Layout,
    settle_ties,
    size_of,
    start_of,
    support_of,
    write_keys,
)
from epimine.search.parallel.state import Labels, Sets
from epimine.search.threshold import Columns, Found

_OPEN, _COMMA, _CLOSE = PUNCTUATION[Shape.PARALLEL]
_OPEN_BYTE, _COMMA_BYTES, _CLOSE_BYTE = ord(_OPEN), len(_COMMA), ord(_CLOSE)
_ROWS_WORTH_A_THREAD, _ROWS_PER_SHARE, _ROWS_PER_SORT = 10_000, 2**15, 2**21
_BYTES_PER_ROW = 24  # for its view and its frequency


class Words(NamedTuple):
    """For each label, its type's text and a comma."""

    text: Bytes
    offsets: Longs


class FoundSets:
    def __init__(self, type_names: Sequence[str], codes: Longs, pieces: list[Sets]) -> None:
        """`codes` has the type of each label, and rises."""
        self._type_names, self._codes = type_names, codes
        self._pieces = [piece for piece in pieces if len(piece.sizes)]

    @property
    def supports(self) -> Longs:
        return np.concatenate([np.empty(0, np.int64), *(piece.supports for piece in self._pieces)])

    @property
    def sizes(self) -> Ints:
        return np.concatenate([np.empty(0, np.int32), *(piece.sizes for piece in self._pieces)])

    def found(self) -> Found:
        graph, sets = EpisodeGraph(self._type_names), Sets.joined(self._pieces)
        starts, rows = np.cumsum(sets.sizes) - sets.sizes, np.arange(len(sets.sizes))
        nodes = self._codes[sets.members[starts]]
        for place in range(1, sets.sizes.max(initial=0)):
            rows = rows[sets.sizes[rows] > place]
            nodes[rows] = graph.add(
                candidates_of(PARALLEL, nodes[rows], self._codes[sets.members[starts[rows] + place]])
            )
        return Found(graph, nodes, sets.supports)

    def columns(self, threads: int) -> Columns:
        pieces, rows = self._pieces, sum(len(piece.sizes) for piece in self._pieces)
        if not pieces:
            return Columns(pl.Series(dtype=pl.String), self.sizes, self.supports)
        texts = [quote(self._type_names[code]) for code in self._codes.tolist()]
        layout, distinct = _layout_of(pieces, texts), None
        if layout.ranked < 0:  # The supports are too wide for the keys, so their ranks stand in.
            distinct = np.unique(self.supports)
            pieces = [piece._replace(supports=distinct.searchsorted(piece.supports)) for piece in pieces]
            layout = _layout_of(pieces, texts)
        threads = min(threads, rows // _ROWS_WORTH_A_THREAD + 1)
        keys, members = _sorted_keys(pieces, layout, _cuts(rows, threads, _ROWS_PER_SORT), threads)
        words, sizes = _words_of(texts), np.empty(rows, np.int64)
        # Keys that tie stay in one share.
        cuts = _cuts(rows, threads, _ROWS_PER_SHARE)
        cuts[1:-1] = keys.searchsorted(keys[cuts[1:-1]] >> layout.start_bits << layout.start_bits).tolist()
        shares = [slice(*ends) for ends in pairwise(cuts)]

        def settle(share: slice) -> int:
            settle_ties(members, layout, keys[share], sizes[share], np.empty(1 << layout.size_bits, np.int64))
            return _text_length(members, layout, words, keys[share]) + VECTOR_BYTES

        places = [0, *accumulate(run_short(settle, shares, threads))]
        require_memory(places[-1] + _BYTES_PER_ROW * rows)
        text, views = np.empty(places[-1], np.uint8), np.empty((rows, 4), np.int32)

        def write(number: int) -> None:
            share = shares[number]
            _write_rows(members, layout, words, keys[share], sizes[share], text, places[number], views[share])

        run_short(write, range(len(shares)), threads)
        return Columns(from_views(views, text), sizes, keys if distinct is None else distinct[keys])


def _cuts(rows: int, threads: int, most: int) -> list[int]:
    """The bounds of equal shares of up to `most` rows, as many for each thread."""
    return equal_cuts(rows, threads * (rows // (threads * most) + 1))


def _layout_of(pieces: list[Sets], texts: list[str]) -> Layout:
    ranks = np.empty((3, len(texts)), np.int32)
    ranks[ALONE] = np.arange(len(texts))
    for row, mark in ((INNER, _COMMA), (LAST, _CLOSE)):
        marked = [text + mark for text in texts]
        ranks[row, sorted(range(len(texts)), key=marked.__getitem__)] = np.arange(len(texts))
    highest = max(int(piece.supports.max()) for piece in pieces)
    largest = max(int(piece.sizes.max()) for piece in pieces)
    start_bits, rank_bits = sum(len(piece.members) for piece in pieces).bit_length(), len(texts).bit_length()
    free_bits = 63 - highest.bit_length() - largest.bit_length() - start_bits
    return Layout(highest, largest.bit_length(), min(free_bits // rank_bits, largest), rank_bits, start_bits, ranks)


def _words_of(texts: list[str]) -> Words:
    encoded = [(text + _COMMA).encode() for text in texts]
    text = bytearray().join([*encoded, bytes(VECTOR_BYTES)])
    return Words(np.frombuffer(text, np.uint8), np.cumsum([0, *map(len, encoded)]))


def _sorted_keys(pieces: list[Sets], layout: Layout, cuts: list[int], threads: int) -> tuple[Longs, Labels]:
    """The keys, and the members that they refer to. The rows between two `cuts` are sorted by one thread."""
    rows = [0, *accumulate(len(piece.sizes) for piece in pieces)]
    starts = [0, *accumulate(len(piece.members) for piece in pieces)]
    keys, members = np.empty(rows[-1], np.int64), np.empty(starts[-1], np.uint16)

    def fill(number: int) -> None:
        members[starts[number] : starts[number + 1]] = pieces[number].members
        write_keys(pieces[number], layout, starts[number], keys[rows[number] : rows[number + 1]])

    run_short(fill, range(len(pieces)), threads)
    sort_in_shares(keys, cuts, threads)
    return keys, members


@kernel
def _text_length(members: Labels, layout: Layout, words: Words, keys: Longs) -> int:
    """The two braces of a set take the room of its last comma."""
    length = 0
    for index in range(len(keys)):
        member = start_of(layout, keys[index])
        stop = member + size_of(layout, keys[index])
        while member < stop:
            label = signed(members[unsigned(member)])
            length += words.offsets[unsigned(label + 1)] - words.offsets[unsigned(label)]
            member += 1
    return length


@inline
def _word(members: Labels, words: Words, member: int, stop: int) -> tuple[int, int]:
    """Where a member's word begins and ends. From `stop` on, it is empty."""
    label = signed(members[unsigned(min(member, stop - 1))])
    return words.offsets[unsigned(label)], words.offsets[unsigned(label + (member < stop))]


@inline
def _append(words: Words, word: tuple[int, int], text: Bytes, place: int) -> int:
    copy_bytes(words.text, word[0], word[1], text, place)
    return place + word[1] - word[0]


@kernel
def _write_rows(
    members: Labels, layout: Layout, words: Words, keys: Longs, sizes: Longs, text: Bytes, first: int, views: Ints
) -> None:
    """Write each set's size, its support in place of its key, and its text from `first` on."""
    place = first
    for index in range(len(keys)):
        prefetch(members, start_of(layout, keys[unsigned(min(index + AHEAD, len(keys) - 1))]))
        start, size = start_of(layout, keys[index]), size_of(layout, keys[index])
        keys[index], sizes[index] = support_of(layout, keys[index]), size
        begin, has_braces = place, signed(size > 1)
        text[unsigned(place)] = _OPEN_BYTE
        place += has_braces
        # Four words are looked up before they are stored, which some processors would make each look-up wait for.
        member, stop = start, start + size
        while member < stop:
            one, two = _word(members, words, member, stop), _word(members, words, member + 1, stop)
            three, four = _word(members, words, member + 2, stop), _word(members, words, member + 3, stop)
            place = _append(words, two, text, _append(words, one, text, place))
            place = _append(words, four, text, _append(words, three, text, place))
            member += 4
        place -= _COMMA_BYTES
        text[unsigned(place)] = _CLOSE_BYTE
        place += has_braces
        views[index, 0] = place - begin
    # Reading a text straight after its many small writes would stall.
    place = first
    for view in range(len(keys)):
        length = signed(views[view, 0])
        write_view(text, place, length, views[view])
        place += length
