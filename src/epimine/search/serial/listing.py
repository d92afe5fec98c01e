"""What a serial search found, in dictionary order."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import SERIAL
from epimine.runtime.arrays import Flags, Ints, Longs, unsigned
from epimine.runtime.jit import kernel
from epimine.search.serial.columns import sorted_columns
from epimine.search.serial.state import RECORD, Extent, Piece, Records
from epimine.search.threshold import Columns, Found


class Listing:
    """An `Answer`. If it `is_pruned`, it lacks episodes that are neither closed nor maximal."""

    def __init__(self, type_names: Sequence[str], pieces: list[Piece], extent: Extent, is_pruned: bool) -> None:
        self._type_names, self._extent, self.is_pruned = type_names, extent, is_pruned
        self._pieces = sorted(pieces, key=lambda piece: [*piece.prefix.tolist(), piece.records["code"][0]])

    def _joined(self, field: str, only_answers: bool = False) -> np.ndarray:
        parts = [records[field][answers] if only_answers else records[field] for _, records, answers in self._pieces]
        return np.concatenate([np.empty(0, RECORD[field]), *parts])

    @cached_property
    def supports(self) -> Longs:
        return self._joined("support", only_answers=True)

    @property
    def sizes(self) -> Ints:
        return self._joined("size", only_answers=True)

    def found(self) -> Found:
        graph, codes, sizes = EpisodeGraph(self._type_names), self._joined("code"), self._joined("size")
        nodes, prefixes = np.empty((2, len(codes)), np.int64)
        _number_nodes(codes, sizes, len(graph), np.empty(len(codes) + 1, np.int64), nodes, prefixes)
        is_longer = sizes > 1
        graph.append(SERIAL, prefixes[is_longer], codes[is_longer], sizes[is_longer])
        answers = np.concatenate([np.empty(0, np.bool_), *(piece.answers for piece in self._pieces)])
        return Found(graph, nodes[answers], self.supports)

    def columns(self, threads: int) -> Columns | None:
        return sorted_columns(self._type_names, self._pieces, self._extent, self._text_ranks, threads)

    def _text_ranks(self) -> Longs:
        found = self.found()
        ranks = found.graph.text_ranks()
        assert ranks is not None
        return ranks[found.nodes]


@kernel
def survey(records: Records, is_used: Flags) -> tuple[int, int]:
    """Mark the records' types. Returns their highest support and their largest size."""
    highest = largest = 0
    for index in range(len(records)):
        record = records[index]
        highest, largest = max(highest, record.support), max(largest, record.size)
        if not is_used[unsigned(record.code)]:  # threads share it
            is_used[unsigned(record.code)] = True
    return highest, largest


@kernel
def _number_nodes(codes: Ints, sizes: Ints, types: int, path: Longs, nodes: Longs, prefixes: Longs) -> None:
    """Node t is type t, and the longer episodes follow."""
    path[0], node = -1, types
    for index in range(len(codes)):
        size = sizes[index]
        nodes[index] = path[size] = node if size > 1 else codes[index]
        prefixes[index] = path[size - 1]
        node += size > 1
