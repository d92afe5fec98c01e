"""The chains of candidates, as the nodes of a graph of their own."""

from typing import NamedTuple

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import EVENT, LEFT, OP, PARALLEL, RIGHT, SERIAL, NodeTable, combine
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.jit import kernel

MOST_CHAINS = 256  # they multiply along a sequence of sets
_ROWS_PER_CALL = 20_000


class Chains(NamedTuple):
    """Candidate c's chains are nodes[members[starts[c]:starts[c + 1]]]."""

    graph: EpisodeGraph
    nodes: Longs
    starts: Longs
    members: Ints


def chain_counts(graph: EpisodeGraph, candidates: Ints) -> Ints:
    """For each row (op, left, right), how many chains it has. It is 0 if they are too many, or if it is no join."""
    _, counts = _counts_of(graph, candidates)
    is_join = (candidates[:, OP] == SERIAL) | (candidates[:, OP] == PARALLEL)
    return counts * (is_join & (counts <= MOST_CHAINS))


def chains_of(graph: EpisodeGraph, candidates: Ints) -> Chains:
    """Each of the candidates must have a chain count above 0."""
    rows = np.concatenate([graph.nodes[:, : RIGHT + 1], candidates])
    counts = np.concatenate(_counts_of(graph, candidates))
    counts[: len(graph)] *= graph.with_operands(candidates[:, LEFT:].ravel())
    starts = np.append(0, np.cumsum(counts))
    own, chains = EpisodeGraph([""] * np.count_nonzero(rows[:, OP] == EVENT)), np.empty(starts[-1], np.int32)
    parts, done = np.empty(2 * graph.sizes.max(), np.int32), 0
    while done < len(rows):
        table = own.table(room=MOST_CHAINS * len(parts))._replace(parts=parts)
        done = _list_chains(table, rows, starts, chains, done)
    chains = chains[starts[len(graph)] :]
    is_used = np.bincount(chains) > 0
    places = np.cumsum(is_used, dtype=np.int32) - 1
    return Chains(own, np.flatnonzero(is_used), starts[len(graph) :] - starts[len(graph)], places.take(chains))


def _counts_of(graph: EpisodeGraph, candidates: Ints) -> tuple[Ints, Ints]:
    """How many chains each node has, and each candidate."""
    of_nodes, of_candidates = np.empty(len(graph), np.int32), np.empty(len(candidates), np.int32)
    _count_chains(graph.nodes, of_nodes, of_nodes)
    _count_chains(candidates, of_nodes, of_candidates)
    return of_nodes, of_candidates


@kernel
def _count_chains(rows: Ints, of_operands: Ints, counts: Ints) -> None:
    for row in range(len(rows)):
        op, lefts, rights = rows[row, OP], of_operands[rows[row, LEFT]], of_operands[rows[row, RIGHT]]
        joined = min(lefts + rights if op == PARALLEL else lefts * rights, MOST_CHAINS + 1)
        counts[row] = 1 if op == EVENT else joined


@kernel
def _list_chains(table: NodeTable, rows: Ints, starts: Longs, chains: Ints, done: int) -> int:
    """Fill chains[starts[row]:starts[row + 1]] for the rows from `done` on, and return how far it got."""
    stop = min(done + _ROWS_PER_CALL, len(rows))
    while done < stop and table.used[0] + MOST_CHAINS * len(table.parts) <= len(table.nodes):
        op, left, right, place = rows[done, OP], rows[done, LEFT], rows[done, RIGHT], starts[done]
        if place == starts[done + 1]:
            pass
        elif op == EVENT:
            chains[place] = done
        elif op == PARALLEL:
            for operand in (left, right):
                for index in range(starts[operand], starts[operand + 1]):
                    chains[place] = chains[index]
                    place += 1
        else:
            for first in range(starts[left], starts[left + 1]):
                for second in range(starts[right], starts[right + 1]):
                    chains[place] = combine(table, op, chains[first], chains[second])
                    place += 1
        done += 1
    return done
