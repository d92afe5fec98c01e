"""What a serial search found, in dictionary order. It becomes a graph, or the sorted columns of a table."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from operator import call
from typing import NamedTuple

import nanoarrow
import numpy as np
import polars as pl

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import SERIAL
from epimine.graph.texts import MARKS
from epimine.runtime.arrays import Flags, Ints, Longs, Positions, grown
from epimine.runtime.jit import kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.strings import to_buffers
from epimine.runtime.threads import run_all
from epimine.search.serial import texts
from epimine.search.serial.state import RECORD, Table
from epimine.search.serial.vectors import VECTOR_BYTES
from epimine.search.threshold import Found

_ROWS_WORTH_THREADS = 30_000
_ARROW = MARKS[0]


class Piece(NamedTuple):
    """Records that follow each other in dictionary order."""

    prefix: Positions  # of the first
    records: Table
    answers: Flags

    def first_episode(self) -> list[int]:
        return [*self.prefix.tolist(), int(self.records["code"][0])]


class Listing:
    def __init__(self, type_names: Sequence[str], pieces: list[Piece]) -> None:
        self._type_names, self._pieces = type_names, sorted(pieces, key=Piece.first_episode)

    def found(self) -> Found:
        graph = EpisodeGraph(self._type_names)
        records = np.concatenate([np.empty(0, RECORD), *(piece.records for piece in self._pieces)])
        answers = np.concatenate([np.empty(0, np.bool_), *(piece.answers for piece in self._pieces)])
        nodes, prefixes = np.empty((2, len(records)), np.int64)
        _number_nodes(records, len(graph), np.empty(len(records) + 1, np.int64), nodes, prefixes)
        is_longer = records["size"] > 1
        graph.append(SERIAL, prefixes[is_longer], records["code"][is_longer], records["size"][is_longer])
        return Found(graph, nodes[answers], records["support"][answers])

    def columns(self, threads: int) -> tuple[pl.Series, Longs, Longs] | None:
        """The texts, sizes and supports, by support descending, then size, then text.

        None where dictionary order is not that of the texts, or the rows have no keys of 63 bits.
        """
        pieces, is_used = self._pieces, np.zeros(len(self._type_names), np.bool_)
        if not pieces:
            return None
        counts, highests, largests = zip(*(texts.survey(*piece[1:], is_used) for piece in pieces), strict=True)
        rows, highest, largest = sum(counts), max(highests), max(largests)
        layout = highest, largest.bit_length(), rows.bit_length()
        words = self._words(np.flatnonzero(is_used))
        if words is None or highest.bit_length() + sum(layout[1:]) > 63:
            return None
        threads = threads if rows > _ROWS_WORTH_THREADS else 1
        firsts = [0, *accumulate(counts)]
        keys, supports, sizes = (np.empty(rows, np.int64) for _ in range(3))
        views, ordered = (np.empty((rows, 4), np.int32) for _ in range(2))

        def write(piece: Piece, text: np.ndarray, place: int, first_row: int) -> int:
            line = np.empty(largest * longest_word + 2 * VECTOR_BYTES, np.uint8)
            return texts.write_texts(
                words, *piece, line, np.empty(largest + 1, np.int64), text, place, views[first_row:]
            )

        def sort() -> None:
            for piece, first in zip(pieces, firsts, strict=False):
                texts.write_keys(*piece[1:], *layout, first, keys)
            keys.sort()

        longest_word = int(np.diff(words.offsets).max())
        lengths = [write(piece, np.empty(0, np.uint8), 0, 0) + VECTOR_BYTES for piece in pieces]
        places = [0, *accumulate(lengths)]
        require_memory(places[-1] + 64 * rows)
        text = np.empty(places[-1], np.uint8)
        _run([sort, *(partial(write, piece, text, *at) for piece, *at in zip(pieces, places, firsts))], threads)
        _run(
            [
                partial(texts.gather_views, keys, layout[2], views.view(np.int64), ordered.view(np.int64)),
                partial(texts.read_keys, keys, *layout, supports, sizes),
            ],
            threads,
        )
        return _from_views(ordered, text), sizes, supports

    def _words(self, codes: Longs) -> texts.Words | None:
        names = EpisodeGraph([self._type_names[code] for code in codes.tolist()])._type_texts
        # 'A' comes before 'A (x)', but 'A -> B' after 'A (x) -> B'.
        if not (names + _ARROW).is_sorted():
            return None
        offsets, text = to_buffers(_ARROW + names)
        word_of = np.empty(len(self._type_names), np.int32)
        word_of[codes] = np.arange(len(codes))
        return texts.Words(grown(text, len(text) + VECTOR_BYTES, len(text)), offsets, word_of, len(_ARROW))


def _run(tasks: list[Callable[[], object]], threads: int) -> None:
    if threads > 1:
        run_all(call, tasks, threads)
    else:
        for task in tasks:
            task()


def _from_views(views: Ints, text: np.ndarray) -> pl.Series:
    step = 2**texts.BUFFER_BITS
    buffers = [text[first : first + 2 * step - 1] for first in range(0, len(text), step)]
    parts = [None, views.ravel(), *buffers, np.array([len(buffer) for buffer in buffers], np.int64)]
    return pl.Series(
        nanoarrow.c_array_from_buffers(nanoarrow.string_view(), len(views), parts, validation_level="none")
    )


@kernel
def _number_nodes(records: Table, types: int, path: Longs, nodes: Longs, prefixes: Longs) -> None:
    """Node t is type t, and the longer episodes follow."""
    path[0], node = -1, types
    for index in range(len(records)):
        size = records[index].size
        nodes[index] = path[size] = node if size > 1 else records[index].code
        prefixes[index] = path[size - 1]
        node += size > 1
