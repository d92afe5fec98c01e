"""The table for many types, and for given episodes: a trie with a node for each sequence that it counts."""

from collections.abc import Sequence

import numpy as np

from epimine.runtime.arrays import Integers, Ints, Longs, grown
from epimine.streams import sparse_kernels as kernels
from epimine.streams.budget import MemoryBudget
from epimine.streams.contents import Entries
from epimine.streams.items import Segment, marked, stable_order
from epimine.streams.plan import Plan
from epimine.streams.sparse_kernels import ACTIVE, HEAD, ITEM, TAIL, TYPE_BITS, TYPE_MASK, SequenceTrie, Sweep, Tracked
from epimine.streams.wide import ADD, SUBTRACT, Wide, add_at, resized

MAX_NODES = 2**30
_FIRST_NODES = 2**10
_LONG_QUEUE = 2**16
_INDEXED_PER_CALL = 2**22
_NOTHING = np.empty(0, np.int64)


def node_bytes(limbs: int) -> int:
    """A key, a size, a slot, two buckets and the count; and a second copy of the widest array while the trie grows."""
    return 22 + 12 * limbs


def _blank_entries(limbs: int, length: int) -> Entries:
    return Entries(np.empty(length, np.int64), np.empty(length, np.int64), np.empty((limbs, length), np.int64))


def _bytes_for(prefixes: Entries) -> int:
    """Twice their size, because counting copies them."""
    return 2 * sum(column.nbytes for column in prefixes)


def _joined(parts: Sequence[Entries]) -> Entries:
    return Entries(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


class SparseTable:
    _trie: SequenceTrie

    def __init__(self, plan: Plan, budget: MemoryBudget) -> None:
        self._plan, self._budget, self._groups = plan, budget, 0
        self._tracked = Tracked(_NOTHING, _NOTHING)
        self._prefixes = _blank_entries(1, 0)  # each group's lie together
        self._added: list[Entries] = []  # to be summed into those
        self._lay_out(np.zeros(1, np.int64), np.zeros(1, np.int16), np.zeros((1, 1), np.int64), _FIRST_NODES)

    def track(self, sequences: Sequence[Ints], types: int) -> None:
        """Count only these sequences, a column each, with their prefixes and those of earlier calls."""
        self._tracked = Tracked(_NOTHING, _NOTHING)
        for some in sequences:
            self.locate(some, create=True)
        lasts = self._trie.keys[1 : self._used] & TYPE_MASK
        order = stable_order(lasts)
        self._tracked = Tracked(np.searchsorted(lasts[order], np.arange(types + 1)), order + 1)

    @property
    def counts(self) -> Wide:
        return self._trie.counts

    @property
    def _used(self) -> int:
        return int(self._trie.used[0])

    @property
    def least_batch(self) -> int:
        """Roughly how many items it takes to repay the fixed cost of a segment, which copies all prefixes."""
        return self._groups if len(self._prefixes.owners) else 0

    def fit(self, types: int, groups: int, limbs: int) -> None:
        """Make room for this many types and groups, and for numbers this wide."""
        self._groups = groups
        if limbs > len(self.counts):
            self._sum_prefixes()
            self._budget.hold("table", len(self._trie.keys) * node_bytes(limbs))
            self._trie = self._trie._replace(counts=resized(self.counts, limbs))
            self._prefixes = self._prefixes._replace(weights=resized(self._prefixes.weights, limbs))

    def _lay_out(self, keys: Longs, sizes: Integers, counts: Wide, room: int, slots: Ints | None = None) -> None:
        used = len(keys)
        self._budget.hold("table", room * node_bytes(len(counts)))
        self._trie = SequenceTrie(
            grown(keys, room, used),
            grown(sizes, room, used),
            np.zeros(room, np.int32),
            resized(counts, len(counts), room),
            np.zeros(2 * room, np.int32),
            np.array([used]),
        )
        if slots is not None:
            self._trie.slots[:used] = slots
        del keys, sizes, counts, slots
        for begin in range(1, used, _INDEXED_PER_CALL):
            kernels.index_nodes(self._trie, begin, min(begin + _INDEXED_PER_CALL, used))

    def _most_nodes(self, wanted: int) -> int:
        size = node_bytes(len(self.counts))
        room = self._budget.room("table", 2 * wanted * size)
        return min(wanted, MAX_NODES, room * 7 // 8 // size)  # the rest is for names and sweeps

    def _grow(self, more: int) -> bool:
        """Make room for `more` nodes, if there is memory for it."""
        trie, used = self._trie, self._used
        if used + more <= len(trie.keys):
            return True
        # Memory that is never written costs little, and moving the nodes much, so a small trie grows faster.
        room = self._most_nodes((used + more) * (4 if used < 2**22 else 2))
        if room < used + more:
            return False
        self._lay_out(trie.keys[:used], trie.sizes[:used], trie.counts[:, :used], room, trie.slots[:used])
        return True

    def count(self, segment: Segment, sign: int = ADD) -> None:
        """If the memory runs out, the counts are left as they were, unless they are a window's."""
        done, prefixes = self._count_what_fits(segment, sign)
        if done == segment.size and self._budget.allows("prefixes", _bytes_for(prefixes)):
            self._set_prefixes(prefixes)
            return
        if done and not self._plan.last:
            with self._budget.unchecked():
                self._count_what_fits(segment.first(done), SUBTRACT)
        raise self._budget.exceeded()

    def _count_what_fits(self, segment: Segment, sign: int) -> tuple[int, Entries]:
        """Returns the number of items counted, and all groups' prefixes after them, which it does not store."""
        limbs, (earlier, others) = len(self.counts), self._split_prefixes(segment.groups)
        slots = 64 + 2 * len(self._tracked.nodes) + int(np.bincount(earlier.owners).max(initial=0))
        weights = np.zeros((limbs, slots), np.int64)
        weights[0, 0] = 1
        cursors = np.array([0, 1, 0, 0, 0])
        sweep = Sweep(np.zeros(slots, np.int64), weights, _blank_entries(limbs, 4 * slots), earlier, cursors)
        while True:
            kernels.advance(self._trie, self._tracked, sweep, segment, self._plan.max_size, sign)
            needs_nodes = sign == ADD and not self._plan.episodes
            if cursors[ITEM] == segment.size or (needs_nodes and not self._grow(int(cursors[ACTIVE]))):
                break
            if (larger := self._with_room(sweep)) is None:
                break
            sweep = larger
        self._trie.slots[sweep.active[: cursors[ACTIVE]]] = 0
        self._budget.hold("sweep", 0)
        if self._plan.max_gap:
            return int(cursors[ITEM]), others
        return int(cursors[ITEM]), _joined([others, sweep.queue.pick(slice(cursors[TAIL]))])

    def _with_room(self, sweep: Sweep) -> Sweep | None:
        active, weights, queue, earlier, cursors = sweep
        limbs, most = len(weights), 2 * int(cursors[ACTIVE]) + len(self._tracked.nodes)
        waiting, entry_bytes = int(cursors[TAIL] - cursors[HEAD]), 16 + 8 * limbs
        slots = len(active) if most <= len(active) else 2 * most
        length = len(queue.owners)
        if cursors[TAIL] + most > length:
            roomy = min(4 * length, _LONG_QUEUE, self._budget.room("sweep", 2**24) // (32 * entry_bytes))
            length = max(2 * (waiting + most), roomy)
        if not self._budget.allows("sweep", (slots + length) * entry_bytes):
            return None
        self._budget.hold("sweep", (slots + length) * entry_bytes)
        if cursors[TAIL] + most > len(queue.owners):
            moved = _blank_entries(limbs, length)
            for new, old in zip(moved, queue, strict=True):
                new[..., :waiting] = old[..., cursors[HEAD] : cursors[TAIL]]
            queue, cursors[HEAD], cursors[TAIL] = moved, 0, waiting
        if slots > len(active):
            active, weights = grown(active, slots, len(active)), resized(weights, limbs, slots)
        return Sweep(active, weights, queue, earlier, cursors)

    def _set_prefixes(self, entries: Entries) -> None:
        self._budget.hold("prefixes", _bytes_for(entries))
        self._prefixes = entries

    def take_prefixes(self, groups: Ints) -> Entries:
        """Remove and return the prefixes of these groups, sorted by group."""
        taken, others = self._split_prefixes(groups)
        self._set_prefixes(others)
        return taken

    def _split_prefixes(self, groups: Ints) -> tuple[Entries, Entries]:
        """Those of these groups, sorted by group, and the others."""
        self._sum_prefixes()
        entries = self._prefixes
        if not len(entries.owners):
            return entries, entries
        taken = marked(groups, self._groups)[entries.owners]
        indexes = np.flatnonzero(taken)
        return entries.pick(indexes[stable_order(entries.owners[indexes])]), entries.pick(~taken)

    def prefixes(self) -> Entries:
        self._sum_prefixes()
        return self._prefixes.pick(stable_order(self._prefixes.owners))

    def add_prefixes(self, entries: Entries) -> None:
        self._added.append(entries)
        if sum(len(added.owners) for added in self._added) > max(len(self._prefixes.owners), 2**20):
            self._sum_prefixes()

    def _sum_prefixes(self) -> None:
        if self._added:
            entries = _joined([self._prefixes, *self._added])
            keys, places = np.unique(entries.owners << 32 | entries.places, return_inverse=True)
            weights = np.zeros((len(self.counts), len(keys)), np.int64)
            add_at(weights, places, np.ascontiguousarray(entries.weights))
            self._set_prefixes(Entries(keys >> 32, keys & (2**32 - 1), weights))
            self._added = []

    def keep_groups(self, groups: Integers) -> None:
        """Forget the prefixes of all other groups, and number these from 0."""
        kept = self.take_prefixes(groups)
        self._set_prefixes(kept._replace(owners=np.searchsorted(groups, kept.owners)))

    def places(self, size: int) -> Longs:
        places = np.flatnonzero(self._trie.sizes[: self._used] == size)
        return places[self.counts[:, places].any(axis=0)]

    def sizes(self, places: Integers) -> Integers:
        return self._trie.sizes[places]

    def sequences_at(self, places: Integers, size: int) -> Ints:
        sequences = np.empty((size, len(places)), np.int32)
        for step in reversed(range(size)):
            keys = self._trie.keys[places]
            places, sequences[step] = keys >> TYPE_BITS, keys & TYPE_MASK
        return sequences

    def locate(self, sequences: Ints, create: bool) -> Longs:
        nodes, create = np.zeros(sequences.shape[1], np.int64), create and not len(self._tracked.starts)
        for types in sequences:
            done = 0
            while (done := kernels.descend(self._trie, nodes, types, done, create)) < len(nodes):
                if not self._grow(1):
                    raise self._budget.exceeded()
        return nodes
