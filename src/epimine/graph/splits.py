"""The ways to split an episode's events into an antecedent and the rest."""

from typing import NamedTuple

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import EVENT, LEFT, NOTHING, OP, RIGHT, SERIAL, NodeTable, combine, has_room
from epimine.runtime.arrays import Flags, Ints, Longs, grown, spread
from epimine.runtime.jit import kernel

_ANTECEDENT, _REST = range(2)
_SPLITS_PER_CALL = 1_000_000
_SPARE_NODES, _MOST_NODES_PER_SPLIT = 1024, 64


class Splits(NamedTuple):
    """Each row has an episode, as an index into the nodes given, and the nodes of its two halves."""

    rows: Longs
    antecedents: Ints
    rests: Ints


def splits_of(graph: EpisodeGraph, nodes: Longs, prefixes_only: bool, most: int) -> Splits | None:
    """Every split of each node in turn, or None if there are over `most`. The halves are added to the graph."""
    wanted = graph.with_operands(nodes)
    starts, splits = np.zeros(len(wanted) + 1, np.int64), np.empty((4 * len(wanted), 2), np.int32)
    done, first_room = 0, len(wanted) + _SPARE_NODES
    room = first_room
    while done < len(wanted):
        table, before = graph.table(room), done
        seen = np.zeros(len(table.nodes) + 1, np.int32)
        done = _list_splits(table, wanted, prefixes_only, starts, splits, seen, done)
        if done == before:
            splits, room = grown(splits, 2 * len(splits), starts[done]), 2 * room
        # Each node has two splits with an empty half. The room tells of one large node that is not yet done.
        proper = starts[done] - 2 * np.count_nonzero(wanted[:done])
        if max(proper, (room - first_room) // _MOST_NODES_PER_SPLIT) > most:
            return None
    rows, places = spread(starts[nodes], starts[nodes + 1])
    is_proper = (splits[places] != NOTHING).all(axis=1)
    return Splits(rows[is_proper], *splits[places[is_proper]].T)


@kernel
def _list_splits(
    table: NodeTable, wanted: Flags, prefixes_only: bool, starts: Longs, splits: Ints, seen: Ints, done: int
) -> int:
    """Fill splits[starts[node]:starts[node + 1]] with rows (antecedent, rest), from node `done` on.

    Either may be NOTHING. Where one antecedent can be chosen in several ways, it takes the earliest events.
    `wanted` must include operands, and `seen` be zeros. Returns how far it got before an array was full.
    """
    nodes, pause_at = table.nodes, starts[done] + _SPLITS_PER_CALL
    while done < len(wanted) and starts[done] < pause_at:
        op, left, right = nodes[done, OP], nodes[done, LEFT], nodes[done, RIGHT]
        count = starts[done]
        if count + 2 > len(splits):
            return done
        if wanted[done] and (op == EVENT or (prefixes_only and op != SERIAL)):
            splits[count, _ANTECEDENT], splits[count, _REST] = done, NOTHING
            splits[count + 1, _ANTECEDENT], splits[count + 1, _REST] = NOTHING, done
            count += 2
        elif wanted[done]:
            for ours in range(starts[left], starts[left + 1]):
                for theirs in range(starts[right], starts[right + 1]):
                    if prefixes_only and splits[ours, _REST] != NOTHING and splits[theirs, _ANTECEDENT] != NOTHING:
                        continue
                    if count == len(splits) or not has_room(table):
                        return done
                    antecedent = combine(table, op, splits[ours, _ANTECEDENT], splits[theirs, _ANTECEDENT])
                    if seen[antecedent + 1] <= done:
                        seen[antecedent + 1] = done + 1
                        splits[count, _ANTECEDENT] = antecedent
                        splits[count, _REST] = combine(table, op, splits[ours, _REST], splits[theirs, _REST])
                        count += 1
        done += 1
        starts[done] = count
    return done
