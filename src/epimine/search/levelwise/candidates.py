"""What the generators of candidates share: likely pairs of types, a join in bounded memory, and constraints."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from epimine.counting.counter import Counter
from epimine.counting.neighbourhoods import HUB, NEIGHBOUR
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import LEFT, OP, RIGHT, SERIAL
from epimine.runtime.arrays import Flags, Integers, Ints, Longs, Supports, spread
from epimine.search.query import Query

STARTS, ENDS = range(2)  # the first columns of `Constraints`
ROWS_AT_ONCE = 40_000
_PAIRS_CHEAPER_TO_COUNT = 4096


class Candidates(NamedTuple):
    rows: Ints  # (op, left, right)
    origins: Longs  # for their generator's use

    def where(self, kept: Flags) -> "Candidates":
        places = np.flatnonzero(kept)  # `take` is several times quicker on rows than a mask
        return Candidates(self.rows.take(places, axis=0), self.origins.take(places))


class CandidateGenerator(Protocol):
    def after(self, level: Longs, origins: Longs) -> Iterator[Candidates]:
        """The episodes one larger than the frequent nodes `level`.

        The origins of those that prove frequent come back with the next level, in the same order.
        """


def likely_pairs(counter: Counter, type_supports: Supports, least: int) -> Longs:
    """Sorted rows (a, b) that cover the types of any frequent episode. If rare types may follow, a is the first."""
    scope = counter.scope
    firsts = np.flatnonzero(type_supports >= least)
    seconds = np.flatnonzero(type_supports >= (1 if scope.measure.rare_types_may_follow else least))
    if len(firsts) * len(seconds) <= _PAIRS_CHEAPER_TO_COUNT:
        return np.stack([np.repeat(firsts, len(seconds)), np.tile(seconds, len(firsts))], axis=1)
    events_needed = -(-least // scope.most_per_event)
    pairs = counter.neighbours(seconds.astype(np.int32), events_needed)
    keys = pairs[:, NEIGHBOUR] << 32 | pairs[:, HUB]
    # Sorting keys is much quicker than `argsort`, which would hold up Ctrl-C.
    keys = np.sort(keys[(type_supports >= least)[pairs[:, NEIGHBOUR]]])
    return np.stack([keys >> 32, keys & 2**32 - 1], axis=1)


def key_pieces(wanted: Integers, keys: Integers) -> tuple[Longs, list[tuple[slice, int]]]:
    """Where each key begins among the `keys` once they are sorted, and runs of `wanted` with how many they match."""
    counts = np.bincount(keys, minlength=wanted.max(initial=0) + 1)
    starts, totals = np.zeros(len(counts) + 1, np.int64), np.zeros(len(wanted) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    np.cumsum(counts.take(wanted), out=totals[1:])
    pieces, first = [], 0
    while first < len(wanted):
        stop = int(totals.searchsorted(totals[first + 1] + ROWS_AT_ONCE, side="right")) - 1
        pieces.append((slice(first, stop), int(totals[stop] - totals[first])))
        first = stop
    return starts, pieces


def equal_keys(wanted: Integers, sorted_keys: Integers) -> Iterator[tuple[Longs, Longs]]:
    """The index pairs (i, j) with wanted[i] == sorted_keys[j], in order, some at a time."""
    starts, pieces = key_pieces(wanted, sorted_keys)
    for piece, _ in pieces:
        owners, indexes = spread(starts[wanted[piece]], starts[wanted[piece] + 1])
        yield owners + piece.start, indexes


class Constraints:
    """Which nodes meet --starts-with (STARTS), --ends-with (ENDS) and each --include. One that is not set holds."""

    def __init__(self, graph: EpisodeGraph, query: Query) -> None:
        self._graph = graph
        names = (query.starts_with, query.ends_with, *query.include)
        self._is_constrained = bool(query.needed)
        self._held = np.zeros((len(graph), len(names)), np.bool_)
        for column, name in enumerate(names):
            self._held[slice(None) if name is None else graph.type_names.index(name), column] = True

    def of(self, nodes: Longs) -> Flags:
        if not self._is_constrained:
            return np.ones((len(nodes), self._held.shape[1]), np.bool_)
        while len(new := self._graph.nodes[len(self._held) :]):
            waits = new[:, LEFT : RIGHT + 1].max(axis=1) >= len(self._held)
            new = new[: waits.argmax()] if waits.any() else new
            lefts, rights, is_serial = self._held[new[:, LEFT]], self._held[new[:, RIGHT]], new[:, OP] == SERIAL
            rights[is_serial, STARTS] = lefts[is_serial, ENDS] = False
            self._held = np.concatenate([self._held, lefts | rights])
        return self._held[nodes]
