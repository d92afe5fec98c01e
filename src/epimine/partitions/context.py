"""What an absence at either end of a pattern must know of the rest of a group that was cut."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.log.events import Events, SortedEvents
from epimine.partitions.cutting import Partition
from epimine.runtime.arrays import Ints


class Context(NamedTuple):
    """Only the nearest event of each forbidden type matters, so it is small however far an absence reaches."""

    partitions: Sequence[Partition]
    forbidden: Ints
    back: int | None  # how far any pattern looks; None is the whole group
    ahead: int | None

    @classmethod
    def of(
        cls, partitions: Sequence[Partition], patterns: Sequence[Episode], scope: Scope, forbidden: Ints
    ) -> "Context":
        sides = zip(*map(scope.absence_lengths, patterns), strict=True)
        back, ahead = (None if None in lengths else max(lengths) for lengths in sides)
        return cls(partitions, np.unique(forbidden), back, ahead)

    def around(self, partition: Partition) -> tuple[SortedEvents, int]:
        """The partition's events with the nearest before and after them, and the position of its own first."""
        log, place = partition.load(), self.partitions.index(partition)
        before = self._nearest(self._earlier(place), int(log.times[0]), self.back)
        after = self._nearest(self._later(place, len(log) - partition.owned), int(log.times[-1]), self.ahead)
        pieces = [*(piece.take(slice(None, None, -1)) for piece in reversed(before)), log, *after]
        times, types = (np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("times", "types"))
        first = sum(map(len, before))
        starts = np.concatenate([[0], log.group_starts[1:-1] + first, [len(times)]])
        return replace(log, times=times, types=types, group_starts=starts), first

    def _earlier(self, place: int) -> Iterator[Events]:
        """The events of a partition's first group that come before it, the latest first."""
        while self.partitions[place].went_on:
            place -= 1
            partition = self.partitions[place]
            log = partition.load()
            yield Events(log.times, log.types).take(np.arange(log.group_starts[-2], partition.owned)[::-1])
            if partition.groups > 1:
                return

    def _later(self, place: int, overlap: int) -> Iterator[Events]:
        """The events of a partition's last group that come after its overlap."""
        while self.partitions[place].goes_on:
            place += 1
            partition = self.partitions[place]
            log = partition.load()
            stop = min(int(log.group_starts[1]), partition.owned)
            if overlap < stop:
                yield Events(log.times[overlap:stop], log.types[overlap:stop])
            overlap = max(overlap - stop, 0)
            if partition.groups > 1:
                return

    def _nearest(self, pieces: Iterable[Events], time: int, length: int | None) -> list[Events]:
        """The first event of all, which `!*` needs, and the first of each forbidden type, as far as `length`."""
        found, wanted = [], self.forbidden
        for piece in () if length == 0 else pieces:
            assert piece.times is not None
            codes, places = np.unique(piece.types, return_index=True)
            found.append(piece.take(np.union1d([0], places[np.isin(codes, wanted)])))
            wanted = np.setdiff1d(wanted, codes)
            if not len(wanted) or (length is not None and abs(int(piece.times[-1]) - time) > length):
                break
        return found
