"""The order in which the rows of an input happened, and the tie rule that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from epimine.log.options import Ties

# One step back may be a late row. Two, with none forward, are a listing that begins with the newest.
_FALLS_OF_NEWEST_FIRST = 2


@dataclass
class Extent:
    """Where one source lies among the rows of the input, and how its times run."""

    source: str
    rows_before: int
    ties: Ties | None  # what its format says of events of one tick; a table says nothing
    is_raw: bool  # a raw log
    is_file: bool  # on disk
    earliest: Fraction | None = None  # it and `latest` are of all rows only in a raw log or while nothing `rises`
    latest: Fraction | None = None
    rises: bool = False
    falls: int = 0  # steps back in time, counted until the first step forward

    def add(self, ticks: NDArray[np.int64], tick: Fraction) -> None:
        """Take the times of its next rows."""
        if not len(ticks) or (self.rises and not self.is_raw):
            return
        if not self.rises:
            first = int(ticks[0]) * tick
            before = first if self.earliest is None else self.earliest
            self.rises = first > before or bool((ticks[1:] > ticks[:-1]).any())
            self.falls += (first < before) + int(np.count_nonzero(ticks[1:] < ticks[:-1]))
        low, high = int(ticks.min()) * tick, int(ticks.max()) * tick
        self.earliest = low if self.earliest is None else min(self.earliest, low)
        self.latest = high if self.latest is None else max(self.latest, high)

    @property
    def only_falls(self) -> bool:
        """XES and SPMF list their events in order by definition, whatever the order of their groups."""
        return self.is_file and (self.is_raw or self.ties is None) and self.falls > 0 and not self.rises

    @property
    def is_newest_first(self) -> bool:
        return self.only_falls and self.falls >= _FALLS_OF_NEWEST_FIRST


@dataclass(frozen=True)
class RowOrder:
    """An order of the input's rows that keeps each source's rows together, from the top or from the bottom."""

    rows_before: NDArray[np.int64]  # for each source
    directions: NDArray[np.int64]  # 1 or -1
    offsets: NDArray[np.int64]

    def ranks(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        sources = np.searchsorted(self.rows_before, rows) - 1
        return self.offsets[sources] + self.directions[sources] * rows


class InputOrder:
    """What the extents of all sources settle, given the user's `--ties` and the number of rows."""

    def __init__(self, extents: Sequence[Extent], rows: int, given: Ties | None, pairs_rows: bool = False) -> None:
        self._extents, self._rows, self._given = extents, rows, given
        self._pairs_rows = pairs_rows  # an ON and an OFF row of one tick are taken in order under either rule
        timed = [extent for extent in extents if extent.earliest is not None]
        self._raw = sorted((extent for extent in timed if extent.is_raw), key=lambda raw: (raw.earliest, raw.latest))
        self._overlapping = next((pair for pair in pairwise(self._raw) if _overlap(*pair)), None)
        self._is_ordered_by_format = bool(extents) and all(extent.ties == "row-order" for extent in extents)
        self.ties: Ties = given or (
            "row-order" if self._is_ordered_by_format and not self._overlapping else "unordered"
        )

    @property
    def is_in_doubt(self) -> bool:
        """Whether ties are unordered only because a table does not tell."""
        return self._given is None and any(extent.ties is None for extent in self._extents)

    @property
    def notes(self) -> list[str]:
        notes = []
        if newest_first := [extent.source for extent in self._extents if extent.is_newest_first]:
            others = f" and {len(newest_first) - 1:,} more" if newest_first[1:] else ""
            notes.append(f"Read {newest_first[0]}{others} from the bottom, because the times only fall.")
        doubtful = (extent.source for extent in self._extents if extent.only_falls and not extent.is_newest_first)
        if self.ties == "row-order" and (source := next(doubtful, None)):
            notes.append(
                f"The two times of {source} fall, but are too few to show that it begins with the newest row. "
                "Its ties are read from the top."
            )
        if self._given is None and self._is_ordered_by_format and self._overlapping:
            first, second = self._overlapping
            notes.append(
                f"{first.source} and {second.source} overlap in time, so events of one tick count as simultaneous. "
                "--ties row-order takes them as their lines come, file by file."
            )
        return notes

    @property
    def row_order(self) -> RowOrder | None:
        """The order in which to take the rows, or None if theirs will do."""
        if self.ties == "unordered" and not self._pairs_rows:
            return None
        before = np.array([extent.rows_before for extent in self._extents], np.int64)
        lengths = np.diff(before, append=self._rows)
        places = before.copy()
        # Rotated files are named newest first, and the last tick of one may be the first of the next.
        are_consecutive = all(extent.is_raw for extent in self._extents) and not self._overlapping
        if are_consecutive and any(
            one.latest == other.earliest and one.rows_before > other.rows_before for one, other in pairwise(self._raw)
        ):
            by_time = np.searchsorted(before, [extent.rows_before for extent in self._raw], side="right") - 1
            places[by_time] = np.cumsum(lengths[by_time]) - lengths[by_time]
        is_reversed = np.array([extent.is_newest_first for extent in self._extents], bool)
        if not is_reversed.any() and (places == before).all():
            return None
        offsets = np.where(is_reversed, places + before + lengths + 1, places - before)
        return RowOrder(before, np.where(is_reversed, -1, 1), offsets)


def _overlap(one: Extent, other: Extent) -> bool:
    """Of two that begin in this order. They may meet at a tick, unless one of them lies wholly in it."""
    assert one.latest is not None
    assert other.earliest is not None
    if one.latest == other.earliest:
        return one.earliest == one.latest or other.earliest == other.latest
    return one.latest > other.earliest
