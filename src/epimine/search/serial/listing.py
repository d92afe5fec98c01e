"""What a serial search found, in dictionary order."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import SERIAL
from epimine.runtime.arrays import Flags, Ints, Longs
from epimine.runtime.jit import kernel
from epimine.search.serial.columns import sorted_columns
from epimine.search.serial.state import RECORD, Piece, Table
from epimine.search.threshold import Columns, Found


class Listing:
    """An `Answer`. If it `is_pruned`, it lacks episodes that are neither closed nor maximal."""

    def __init__(self, type_names: Sequence[str], pieces: list[Piece], is_pruned: bool) -> None:
        self._type_names, self.is_pruned = type_names, is_pruned
        self._pieces = sorted(pieces, key=lambda piece: [*piece.prefix.tolist(), piece.records["code"][0]])

    @cached_property
    def _joined(self) -> tuple[Table, Flags]:
        records = np.concatenate([np.empty(0, RECORD), *(piece.records for piece in self._pieces)])
        return records, np.concatenate([np.empty(0, np.bool_), *(piece.answers for piece in self._pieces)])

    @property
    def supports(self) -> Longs:
        records, answers = self._joined
        return records["support"][answers]

    @property
    def sizes(self) -> Ints:
        records, answers = self._joined
        return records["size"][answers]

    def found(self) -> Found:
        graph, (records, answers) = EpisodeGraph(self._type_names), self._joined
        nodes, prefixes = np.empty((2, len(records)), np.int64)
        _number_nodes(records, len(graph), np.empty(len(records) + 1, np.int64), nodes, prefixes)
        is_longer = records["size"] > 1
        graph.append(SERIAL, prefixes[is_longer], records["code"][is_longer], records["size"][is_longer])
        return Found(graph, nodes[answers], self.supports)

    def columns(self, threads: int) -> Columns | None:
        return sorted_columns(self._type_names, self._pieces, threads)


@kernel
def _number_nodes(records: Table, types: int, path: Longs, nodes: Longs, prefixes: Longs) -> None:
    """Node t is type t, and the longer episodes follow."""
    path[0], node = -1, types
    for index in range(len(records)):
        size = records[index].size
        nodes[index] = path[size] = node if size > 1 else records[index].code
        prefixes[index] = path[size - 1]
        node += size > 1
