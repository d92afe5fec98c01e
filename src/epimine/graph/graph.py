"""A growing set of episodes, held as nodes that share their parts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from epimine.episodes import Episode, Shape, quote
from epimine.episodes.tree import NEEDS_QUOTES
from epimine.graph.nodes import (
    EVENT,
    HIGHEST_TYPE,
    LEFT,
    OP,
    PARALLEL,
    RIGHT,
    SERIAL,
    SIMULTANEOUS,
    SIZE,
    NodeTable,
    combine_all,
    index_nodes,
    want_operands,
)
from epimine.graph.texts import ARROW, MARKS, lay_out, rank_sequences, view_texts, write_texts
from epimine.graph.views import from_views
from epimine.runtime.arrays import Flags, Integers, Ints, Longs, grown
from epimine.runtime.memory import require_memory
from epimine.runtime.strings import to_buffers
from epimine.runtime.vectors import VECTOR_BYTES

_OPS = {Shape.SERIAL: SERIAL, Shape.PARALLEL: PARALLEL, Shape.SIMULTANEOUS: SIMULTANEOUS}
_BYTES_PER_NODE = 70  # with its hash slots, while the arrays grow


def candidates_of(op: Any, left: Any, right: Any) -> Ints:
    """Rows (op, left, right) from arrays or single numbers."""
    return np.stack(np.broadcast_arrays(op, left, right), axis=1).astype(np.int32)


def in_dictionary_order(type_texts: list[str]) -> bool:
    """Whether serial episodes of these sorted types sort by text as they do step by step.

    'A' comes before 'A (x)', but 'A -> B' after 'A (x) -> B'.
    """
    steps = [text + ARROW for text in type_texts]
    return steps == sorted(steps)


class EpisodeGraph:
    """Node t is type t of `type_names`; see `graph.nodes` for the rest. Operands come before their node."""

    def __init__(self, type_names: Sequence[str]) -> None:
        self.type_names = type_names
        codes = np.arange(len(type_names), dtype=np.int32)
        self._nodes = np.stack([np.full_like(codes, EVENT), codes, codes, np.ones_like(codes), codes], axis=1)
        self._used = np.array([len(codes)])
        self._slots: Ints | None = None
        self._largest, self._measured = 1, 0  # the largest size among so many nodes

    @classmethod
    def of(cls, type_names: Sequence[str], episodes: Sequence[Episode]) -> tuple["EpisodeGraph", Ints]:
        """A graph of a user's episodes, and their nodes. It is for counting: its nodes need not be canonical."""
        codes = {name: code for code, name in enumerate(type_names)}
        for episode in episodes:
            for name in episode.types:
                codes.setdefault(name, len(codes))
        rows: dict[tuple[int, int, int, int], int] = {}

        def node_of(episode: Episode) -> int:
            if episode.shape is Shape.EVENT:
                return codes[episode.name]
            node, size = node_of(episode.parts[0]), episode.parts[0].size
            for part in episode.parts[1:]:
                size += part.size
                row = _OPS[episode.shape], node, node_of(part), size
                node = rows.setdefault(row, len(codes) + len(rows))
            return node

        nodes = np.array([node_of(episode) for episode in episodes], np.int32)
        graph = cls(list(codes))
        graph.append(*np.array(list(rows), np.int32).reshape(-1, 4).T)
        return graph, nodes

    @classmethod
    def of_nodes(cls, nodes: Ints) -> "EpisodeGraph":
        """Another graph's nodes without its names: enough for counting."""
        graph = cls(())
        graph._nodes, graph._used[0] = nodes, len(nodes)
        return graph

    def __len__(self) -> int:
        return int(self._used[0])

    @property
    def nodes(self) -> Ints:
        return self._nodes[: len(self)]

    @property
    def sizes(self) -> Ints:
        return self.nodes[:, SIZE]

    def append(self, ops: Any, lefts: Any, rights: Any, sizes: Any) -> None:
        """Add nodes known to be new, without indexing them. Only serial nodes can be found again afterwards."""
        first, stop = len(self), len(self) + len(lefts)
        self._nodes = grown(self._nodes, stop, first)
        for column, values in ((OP, ops), (LEFT, lefts), (RIGHT, rights), (SIZE, sizes), (HIGHEST_TYPE, 0)):
            self._nodes[first:, column] = values
        self._used[0], self._slots = stop, None

    def add(self, candidates: Ints) -> Ints:
        """The node of each row (op, left, right), made if it is new."""
        added, done = np.empty(len(candidates), np.int32), 0
        while done < len(candidates):
            done = combine_all(self.table(room=len(candidates) - done), candidates, added, done)
        return added

    def add_graph(self, nodes: Ints) -> Ints:
        """The node here, made if it is new, for each of the nodes of another graph with the same types."""
        own, by_size = np.arange(len(nodes), dtype=np.int32), np.argsort(nodes[:, SIZE], kind="stable")
        for alike in np.split(by_size, np.flatnonzero(np.diff(nodes[by_size, SIZE])) + 1)[1:]:
            own[alike] = self.add(candidates_of(nodes[alike, OP], own[nodes[alike, LEFT]], own[nodes[alike, RIGHT]]))
        return own

    def find(self, candidates: Ints) -> Ints:
        """The node of each row (op, left, right), or UNKNOWN if the graph lacks it or an operand is UNKNOWN."""
        found = np.empty(len(candidates), np.int32)
        combine_all(self.table(), candidates, found, 0)
        return found

    def with_operands(self, nodes: Integers) -> Flags:
        """For each node of the graph, whether it is one of these or goes into one."""
        wanted = np.zeros(len(self), np.bool_)
        wanted[nodes] = True
        want_operands(self.nodes, wanted)
        return wanted

    def table(self, room: int = 0) -> NodeTable:
        """The hash table for kernels. They may add nodes to it if `room` is asked for.

        It is good only until the graph is next asked for room, which may move the nodes from under it.
        """
        self._largest, self._measured = int(self.sizes[self._measured :].max(initial=self._largest)), len(self)
        parts = np.empty(4 * self._largest, np.int32)
        needed = len(self) + room + len(parts)
        if room and needed > len(self._nodes):
            require_memory(needed * _BYTES_PER_NODE)
            self._nodes = grown(self._nodes, needed * 3 // 2, len(self))
        if self._slots is None or len(self._slots) < 1.5 * len(self._nodes):
            self._slots = np.zeros(1 << (2 * len(self._nodes)).bit_length(), np.int32)
            index_nodes(NodeTable(self._nodes, self._slots, self._used, parts, False))
        return NodeTable(self._nodes, self._slots, self._used, parts, room > 0)

    @cached_property
    def _type_texts(self) -> pl.Series:
        texts = pl.Series(self.type_names, dtype=pl.String)
        special = texts.str.contains(NEEDS_QUOTES).arg_true()
        return texts.scatter(special, [quote(self.type_names[code]) for code in special]) if len(special) else texts

    def text_ranks(self) -> Longs | None:
        """Numbers up to the graph's length that order nodes of one size as their texts do, for plain serial ones."""
        types = len(self.type_names)
        longer = self.nodes[types:]
        if (longer[:, OP] != SERIAL).any() or (longer[:, RIGHT] >= types).any():
            return None
        ranks, inner_order = np.empty(len(self), np.int64), (self._type_texts + ARROW).arg_sort().to_numpy()
        rank_sequences(self.nodes, inner_order.astype(np.int64), np.zeros((4, len(self) + 1), np.int32), ranks)
        return ranks

    def texts(self, nodes: Integers) -> pl.Series:
        """The canonical text of each of the nodes."""
        word_offsets, words = to_buffers(pl.concat([pl.Series(MARKS), self._type_texts]))
        offsets = grown(word_offsets, len(MARKS) + len(self) + 1, len(word_offsets))
        lay_out(self.nodes, self.with_operands(nodes), offsets)
        require_memory(int(offsets[-1]) + 32 * len(self))
        text, views = grown(words, offsets[-1] + VECTOR_BYTES, len(words)), np.empty((len(nodes), 4), np.int32)
        write_texts(self.nodes, offsets, text, np.empty(self.sizes.max(initial=1), np.int32))
        view_texts(np.ascontiguousarray(nodes, np.int64), offsets, text, views)
        return from_views(views, text)
