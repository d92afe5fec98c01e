"""A tally's sequences, size by size, in the types and groups that users see."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from epimine.log.names import Names
from epimine.runtime.arrays import Integers, Ints, Longs, Supports
from epimine.streams.per_group import group_prefix, plain_type, shown_groups
from epimine.streams.plan import ANY_TYPE, COMPLEMENTS
from epimine.streams.state import CounterState
from epimine.streams.tally import Tally
from epimine.streams.wide import Wide, add_at, resized, to_integers, trimmed


class Level(NamedTuple):
    """Sequences of one size, a column each, and their supports in their groups."""

    groups: Ints
    sequences: Ints
    counts: Wide

    def pick(self, which: Integers) -> "Level":
        return Level(self.groups[which], self.sequences.take(which, axis=1), self.counts.take(which, axis=1))


class LevelReader:
    """Two of these that are given the same `types` and `groups` use the same codes.

    Without `groups`, all are summed into group 0. With `top`, only the candidates for so many rows are given.
    """

    def __init__(
        self, state: CounterState, tally: Tally, types: Names, groups: Names | None, top: int | None = None
    ) -> None:
        plan, names = state.plan, state.types.names
        self.plan, self.table, self._types = plan, tally.table, types
        self.groups = groups if plan.per_group else None
        self._type_of = types.encode(list(map(plain_type, names)) if plan.per_group else names)
        self._group_of = np.zeros(len(names), np.int32)
        if self.groups is not None:
            shown = shown_groups(names)
            self._group_of = self.groups.encode([shown[group_prefix(name)] for name in names])
        if plan.both_strands:
            types.encode(list(COMPLEMENTS))
        sizes = sorted({1, *map(len, plan.episodes)}) if plan.episodes else range(1, plan.max_size + 1)
        places = {size: _top_candidates(self.table.counts, self.table.places(size), top) for size in sizes}
        self.places = {size: some for size, some in places.items() if len(some)}

    def of_size(self, size: int) -> Level:
        """All that the table holds, which under given episodes is more than those."""
        places = self.places.get(size, np.empty(0, np.int64))
        sequences = self.table.sequences_at(places, size) if len(places) else np.empty((size, 0), np.int32)
        groups = self._group_of[sequences[0]]
        if (self._type_of != np.arange(len(self._type_of))).any():
            sequences = self._type_of[sequences]
        level = Level(groups, sequences, trimmed(self.table.counts.take(places, axis=1)))
        if not self.plan.both_strands:
            return level
        complements = self._types.encode([COMPLEMENTS.get(name, name) for name in self._types.names])
        return aligned(_concatenated([level, level._replace(sequences=complements[sequences[::-1]])]))[0]

    def totals(self, level: Level) -> Supports:
        """For each group, the summed support of all sequences of a level's size."""
        if self.plan.episodes:
            level = level.pick(np.flatnonzero(level.sequences[0] == self._types.find(ANY_TYPE)))
        return to_integers(_sums(level.counts, level.groups, 1 if self.groups is None else len(self.groups)))

    def among(self, level: Level, episodes: Sequence[tuple[str, ...]]) -> Level:
        """The rows of the given episodes, or all if there are none."""
        if not episodes:
            return level
        size, rows = level.sequences.shape
        wanted = [[self._types.find(step) for step in episode] for episode in episodes if len(episode) == size]
        known = np.array([codes for codes in wanted if None not in codes], np.int32).reshape(-1, size)
        keys = sequence_keys(np.concatenate([level.sequences, known.T], axis=1))
        return level.pick(np.flatnonzero(np.isin(keys[:rows], keys[rows:])))


def sequence_keys(steps: Iterable[Integers]) -> Longs:
    """Numbers that are equal, and that sort, as the sequences of codes do."""
    keys = np.zeros(1, np.int64)
    for codes in steps:
        base = int(codes.max(initial=0)) + 1
        if int(keys.max(initial=0)) >= 2**62 // base:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + codes
    return keys


def aligned(*levels: Level) -> list[Level]:
    """Each level on the rows of all. A row that it lacks has 0, and those that it repeats are summed."""
    whole = _concatenated(levels)
    distinct, places = np.unique(sequence_keys([whole.groups, *whole.sequences]), return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    examples[places] = np.arange(len(places))
    rows, ends = whole.pick(examples), np.cumsum([len(level.groups) for level in levels])
    own_places = zip(levels, np.split(places, ends[:-1]), strict=True)
    return [rows._replace(counts=_sums(level.counts, own, len(distinct))) for level, own in own_places]


def joined_counts(parts: Sequence[Wide]) -> Wide:
    limbs = max(map(len, parts))
    return np.concatenate([resized(part, limbs) for part in parts], axis=1)


def _concatenated(levels: Sequence[Level]) -> Level:
    groups, sequences, counts = zip(*levels, strict=True)
    return Level(np.concatenate(groups), np.concatenate(sequences, axis=1), joined_counts(counts))


def _sums(counts: Wide, places: Integers, length: int) -> Wide:
    sums = np.zeros((len(counts) + 1, length), np.int64)
    add_at(sums, places.astype(np.int64, copy=False), resized(counts, len(sums)))
    return trimmed(sums)


def _top_candidates(counts: Wide, places: Longs, top: int | None) -> Longs:
    if top is None or top >= len(places):
        return places
    leading = trimmed(counts[:, places])[-1]
    return places[leading >= np.sort(leading)[-top]]  # `partition` is slower among many ties
