"""Putting a stream's stragglers back in time order."""

from typing import Any

import numpy as np
import polars as pl

from epimine.log.batch import refine, refine_ends
from epimine.log.clock import Clock

LAST_TICK = 2**63 - 1


class ReorderBuffer:
    """Holds each event until the stream's latest time is a given wait past its own.

    Events are frames with a column `time`, in ticks. Their order on leaving does not depend on how they were cut into
    frames. Within a tick it is that of arrival, except that, if it `sorts_ties`, those whose `is_ordinary` is false
    go first.
    If it `is_wary`, the stream has reached a time only when two rows in a row have, so one wild clock ends no wait.
    """

    def __init__(self, schema: dict[str, Any], sorts_ties: bool, is_wary: bool) -> None:
        self.latest = self.previous = -LAST_TICK  # the stream's time, and that of its last row
        self._pieces = [pl.DataFrame(schema=schema)]  # each in time order, so that what is due is its head
        self._sorts_ties, self._is_wary = sorts_ties, is_wary

    @property
    def held(self) -> pl.DataFrame:
        return pl.concat(self._pieces)

    def __bool__(self) -> bool:
        return any(piece.height for piece in self._pieces)

    def refine(self, clock: Clock, finer: Clock) -> None:
        self._pieces = [
            piece.with_columns(time=refine(piece["time"].to_numpy(), clock, finer)) for piece in self._pieces
        ]
        if "end" in self._pieces[0]:
            self._pieces = [
                piece.with_columns(end=refine_ends(piece["end"].to_numpy(), clock, finer)) for piece in self._pieces
            ]
        factor = int(clock.tick / finer.tick)
        self.latest, self.previous = (max(time * factor, -LAST_TICK) for time in (self.latest, self.previous))

    def hold(self, events: pl.DataFrame) -> None:
        """Add events that arrived after all that are held."""
        pieces = [*(piece for piece in self._pieces if piece.height), events.sort("time", maintain_order=True)]
        while len(pieces) > 1 and pieces[-2].height <= 2 * pieces[-1].height:  # so that the pieces stay few
            pieces[-2:] = [pl.concat(pieces[-2:]).sort("time", maintain_order=True)]
        self._pieces = pieces

    def pass_through(self, arrivals: pl.DataFrame, wait: int) -> pl.DataFrame:
        """Take in the next events, and give out those whose wait is over."""
        times = arrivals["time"].to_numpy()
        reached = np.minimum(times, np.append(self.previous, times[:-1])) if self._is_wary else times
        latest = np.maximum(np.maximum.accumulate(reached), self.latest)
        self.latest, self.previous = int(latest[-1]), int(times[-1])
        if not wait and not self:
            return arrivals
        due = pl.concat([self._take_until(self.latest - wait), arrivals])
        all_times, held = due["time"].to_numpy(), due.height - len(times)
        # Each event leaves when the arrival comes that ends its wait.
        wait = min(wait, LAST_TICK)
        leaves = np.searchsorted(latest, np.minimum(all_times, LAST_TICK - wait) + wait)
        leaves[held:] = np.maximum(leaves[held:], np.arange(len(times)))
        if self._sorts_ties:  # and not before the last of the rows beside it that share its tick
            changes = np.append(np.flatnonzero(times[1:] != times[:-1]) + 1, len(times))
            leaves[held:] = np.maximum(leaves[held:], np.repeat(changes, np.diff(changes, prepend=0)))
            leaves[:held] = np.where((all_times[:held] == times[0]) & (leaves[:held] == 0), changes[0], leaves[:held])
        stays = leaves == len(times)
        self.hold(due.filter(stays))
        return self._in_order(due.with_columns(leaves=leaves).filter(~stays), "leaves").drop("leaves")

    def release(self, until: int) -> pl.DataFrame:
        """Give out the events before a time."""
        return self._in_order(self._take_until(min(until, LAST_TICK) - 1))

    def drain(self) -> pl.DataFrame:
        """Give out all that is held. The next rows set the stream's time anew."""
        self.latest = -LAST_TICK
        return self._in_order(self._take_until(LAST_TICK))

    def _take_until(self, time: int) -> pl.DataFrame:
        counts = [
            int(np.searchsorted(piece["time"].to_numpy(), max(time, -LAST_TICK), "right")) for piece in self._pieces
        ]
        taken = pl.concat([piece[:count] for piece, count in zip(self._pieces, counts, strict=True)])
        self._pieces = [piece[count:] for piece, count in zip(self._pieces, counts, strict=True)]
        return taken

    def _in_order(self, events: pl.DataFrame, *first: str) -> pl.DataFrame:
        keys = [*first, "time", "is_ordinary"] if self._sorts_ties else [*first, "time"]
        return events[np.lexsort([events[key].to_numpy() for key in reversed(keys)])]
