"""The table of `--approximate`: a trie of fixed size that drops its lightest sequences whenever it is full.

A node's count holds the occurrences since the node was made, so it is a lower bound. `floors[k]` is the most
that any dropped sequence of size k can have had; a node made later may have missed that many, its slack.
This is Space-Saving (Metwally, Agrawal and El Abbadi), with the evictions done in bulk.
"""

import numpy as np

from epimine.runtime.arrays import Flags, Integers, Ints, Supports
from epimine.runtime.stored import Arrays
from epimine.streams.budget import MemoryBudget
from epimine.streams.items import ENDS, Segment, marked
from epimine.streams.plan import Plan
from epimine.streams.sparse import MAX_NODES, SparseTable
from epimine.streams.sparse_kernels import TYPE_BITS, TYPE_MASK
from epimine.streams.wide import ADD, from_integers, resized, to_integers

NAME_BYTES = 160


def capacity(plan: Plan, limbs: int) -> int:
    """The nodes that fit, beside what pruning them takes and the names of their types."""
    assert plan.max_gap
    assert plan.approximate_in
    gap = 1 if plan.max_gap.timed else plan.max_gap.length
    nodes_per_new_type = sum(gap**size for size in range(min(plan.max_size, 10)))
    return min(plan.approximate_in // (64 + 40 * limbs + 2 * NAME_BYTES // nodes_per_new_type), MAX_NODES)


class ApproximateTable(SparseTable):
    def __init__(self, plan: Plan, budget: MemoryBudget) -> None:
        super().__init__(plan, budget)
        self.floors = [0] * (plan.max_size + 1)
        self._slack: Supports = np.zeros(1, np.int64)  # of the nodes that outlived the last pruning

    def _most_nodes(self, wanted: int) -> int:
        return min(wanted, capacity(self._plan, len(self.counts)))

    def fit(self, types: int, groups: int, limbs: int) -> None:
        if limbs > len(self.counts) and len(self._trie.keys) > (room := capacity(self._plan, limbs)):
            self._prune(room)
        super().fit(types, groups, limbs)

    def count(self, segment: Segment, sign: int = ADD) -> None:
        pruned = False
        while (done := self._count_what_fits(segment, sign)[0]) < segment.size:
            if pruned and not (segment.roles[:done] & ENDS).any():
                raise self._budget.exceeded()
            self._prune(capacity(self._plan, len(self.counts)))
            segment, pruned = segment.ending_in(done, segment.size, self._plan.max_size), True

    def slack(self, places: Integers) -> Supports:
        """How many occurrences each of these nodes may have missed."""
        slack = np.array(self.floors, np.int64 if max(self.floors) < 2**62 else object)[self.sizes(places)]
        old = places < len(self._slack)
        slack[old] = self._slack[places[old]]
        return slack

    def _prune(self, room: int) -> None:
        """Keep at most half of `room`: of each size those with the highest upper bounds, and their prefixes."""
        trie, used = self._trie, self._used
        keys, sizes = trie.keys[:used], trie.sizes[:used]
        slack = self.slack(np.arange(used))
        uppers = to_integers(trie.counts[:, :used]) + slack
        levels = [np.flatnonzero(sizes == size) for size in range(1, self._plan.max_size + 1)]
        quota = room // 2
        while np.count_nonzero(kept := self._heaviest(levels, uppers, quota)) > room // 2:
            quota = quota * 3 // 4
        for size, nodes in enumerate(levels, 1):
            self.floors[size] = int(uppers[nodes[~kept[nodes]]].max(initial=self.floors[size]))
        del uppers, levels
        keys = keys[kept]
        keys = (np.cumsum(kept) - 1)[keys >> TYPE_BITS] << TYPE_BITS | keys & TYPE_MASK
        self._slack = slack[kept]
        self._lay_out(keys, sizes[kept], trie.counts[:, :used][:, kept], room)

    def _heaviest(self, levels: list[Integers], uppers: Supports, quota: int) -> Flags:
        """Shares `quota` among the sizes. What a short one leaves goes to the longer ones."""
        kept = np.zeros(self._used, np.bool_)
        for done, nodes in enumerate(levels):
            share = quota // (len(levels) - done)
            if len(nodes) > share:
                bounds = uppers[nodes]
                nodes = nodes[bounds > np.partition(bounds, -share - 1)[-share - 1]]
            kept[nodes], quota = True, quota - len(nodes)
        for nodes in reversed(levels):
            kept[self._trie.keys[nodes[kept[nodes]]] >> TYPE_BITS] = True
        kept[0] = True
        return kept

    def types_in_use(self, types: int) -> Flags:
        return marked(self._trie.keys[1 : self._used] & TYPE_MASK, types)

    def renumber_types(self, codes: Ints) -> None:
        trie, used = self._trie, self._used
        keys = trie.keys[:used]
        keys[1:] += codes[keys[1:] & TYPE_MASK] - (keys[1:] & TYPE_MASK)
        self._lay_out(keys, trie.sizes[:used], trie.counts[:, :used], len(trie.keys))

    def to_arrays(self) -> Arrays:
        """Every node, also those with a count of 0: their slack is lower than a new node's."""
        used = self._used
        return {
            "keys": self._trie.keys[:used],
            "sizes": self._trie.sizes[:used],
            "counts": self.counts[:, :used],
            "slack": from_integers(self._slack),
            "floors": from_integers(np.array(self.floors, object)),
        }

    def set_arrays(self, arrays: Arrays) -> None:
        counts = resized(arrays["counts"], len(self.counts))
        self._lay_out(arrays["keys"], arrays["sizes"], counts, len(arrays["keys"]))
        self._slack, self.floors = to_integers(arrays["slack"]), to_integers(arrays["floors"]).tolist()
