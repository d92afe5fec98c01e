"""The ways to split an episode's events into an antecedent and the rest."""

from epimine.graph.nodes import EVENT, LEFT, NOTHING, OP, RIGHT, SERIAL, NodeTable, combine, has_room
from epimine.runtime.arrays import Flags, Ints, Longs
from epimine.runtime.jit import kernel

_SPLITS_PER_CALL = 1_000_000


@kernel
def list_splits(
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
            splits[count, 0], splits[count, 1] = done, NOTHING
            splits[count + 1, 0], splits[count + 1, 1] = NOTHING, done
            count += 2
        elif wanted[done]:
            for ours in range(starts[left], starts[left + 1]):
                for theirs in range(starts[right], starts[right + 1]):
                    if prefixes_only and splits[ours, 1] != NOTHING and splits[theirs, 0] != NOTHING:
                        continue
                    if count == len(splits) or not has_room(table):
                        return done
                    antecedent = combine(table, op, splits[ours, 0], splits[theirs, 0])
                    if seen[antecedent + 1] <= done:
                        seen[antecedent + 1] = done + 1
                        splits[count, 0] = antecedent
                        splits[count, 1] = combine(table, op, splits[ours, 1], splits[theirs, 1])
                        count += 1
        done += 1
        starts[done] = count
    return done
