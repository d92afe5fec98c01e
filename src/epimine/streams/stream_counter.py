"""`StreamCounter`: the public face of stream counting."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from epimine.episodes import Episode
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration
from epimine.runtime.interrupts import uninterrupted
from epimine.runtime.stored import Arrays, damaged
from epimine.runtime.threads import thread_count
from epimine.streams import saving
from epimine.streams.approximate import ApproximateTable
from epimine.streams.arrivals import Arrivals, arrivals_of, backwards_cause, name_of, nanoseconds_of
from epimine.streams.budget import memory_option
from epimine.streams.items import Items
from epimine.streams.merging import merge_into
from epimine.streams.plan import LATEST, Plan, steps_of
from epimine.streams.result import frame_of
from epimine.streams.state import CounterFull, CounterState
from epimine.streams.tally import Tally
from epimine.streams.wide import to_integers

_BUFFERED_UPDATES = 2**12  # items of `update` that wait to be counted together
_FROM_ITERATOR = 2**16


def _backwards(item: int, nanoseconds: int) -> EpimineError:
    return EpimineError(f"The time of item {item:,} {backwards_cause(nanoseconds)}")


class StreamCounter:
    """Counts every subsequence of a stream exactly, in one pass, in memory that does not grow with the stream.

    The support of `A -> B` is the number of ways to pick an `A` and a later `B`. A counter that would outgrow its
    memory raises `EpimineError`. That and Ctrl-C leave it whole, with the first `items` items counted. Use it from
    one thread at a time.

    Parameters
    ----------
    max_size
        The longest sequences to count. The default is 3.
    max_gap
        How far apart consecutive steps may be: a number of items (1 is adjacent) or a duration such as "30s".
    last
        Count within the newest items only: a number of them in each group, or a duration.
    episode
        Count these sequences only, of any size.
    top
        The default for `to_frame`.
    approximate
        Keep the heaviest sequences that fit `memory`, each with a lower and an upper bound. It needs `max_gap`.
    memory
        The limit for the counter's tables, such as "2GB". The default is half of what is free.
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> counter = epimine.StreamCounter(max_size=2)
    >>> counter.update_many("ABAB")
    >>> counter.support("A -> B")
    3
    """

    def __init__(
        self,
        max_size: int | None = None,
        max_gap: Duration | None = None,
        last: Duration | None = None,
        *,
        episode: str | Episode | Iterable[str | Episode] | None = None,
        top: int | None = None,
        approximate: bool = False,
        memory: str | int | None = None,
        threads: int | None = None,
    ) -> None:
        limit = memory_option(memory)
        self._begin(Plan.of(max_size, max_gap, last, episode, approximate, limit), top, limit, threads)

    def _begin(self, plan: Plan, top: int | None, memory: int | None, threads: int | None) -> None:
        self.plan, self.top = plan, None if top is None else whole_number(top, "--top")
        self._state = CounterState(plan, memory, thread_count(threads))
        self._items, self._latest = 0, -LATEST
        self._singles: list[tuple[str, str, int]] = []
        self._failure: str | None = None

    @property
    def items(self) -> int:
        """How many items it has been given, those that have left the window included."""
        return self._items + len(self._singles)

    @property
    def batch_size(self) -> int:
        """How many items it counts in a fraction of a second."""
        return self._state.batch_size

    def update(self, item: str | int, time: Any = None, group: str | int | None = None) -> None:
        """Add one item. `time`, a datetime or a number of seconds, is needed if a limit is a duration."""
        if type(item) is not str or not item or not item.isascii():
            item = name_of(item, "An item")
        group = "" if group is None else name_of(group, "A group")
        if self.plan.timed:
            if (time := nanoseconds_of(time)) < self._latest:
                raise _backwards(self.items + 1, self._latest - time)
            self._latest = time
        self._singles.append((item, group, time))
        if len(self._singles) >= _BUFFERED_UPDATES:
            self._flush()

    def update_many(self, items: Iterable[str | int], time: Any = None, group: Any = None) -> None:
        """Add items in order: the characters of a text, or any iterable, array or series.

        `time` and `group` are each one value for all the items, or one for each.
        """
        if isinstance(items, Iterable) and not hasattr(items, "__len__"):
            rest = iter(items)
            if not any(isinstance(value, Iterable) and not isinstance(value, str) for value in (time, group)):
                while some := list(islice(rest, _FROM_ITERATOR)):
                    self.update_many(some, time, group)
                return
            items = list(rest)
        time, group = (list(value) if isinstance(value, Iterator) else value for value in (time, group))
        self.add(arrivals_of(items, time, group, self.plan.timed))

    def add(self, arrivals: Arrivals) -> None:
        """`update_many` for items that have been checked."""
        if len(times := arrivals.times):
            earlier = np.append(self._latest, times[:-1])
            if (backwards := times < earlier).any():
                place = int(backwards.argmax())
                raise _backwards(self.items + place + 1, int(earlier[place]) - int(times[place]))
        self._flush()
        begin = 0
        while begin < len(arrivals.types):
            end = begin + self.batch_size
            with self._changing():
                self._take(arrivals.part(begin, end))
            begin = end

    def _take(self, arrivals: Arrivals) -> None:
        state, (types, groups, times) = self._state, arrivals
        codes = np.full(len(types), state.groups.code(""), np.int32) if groups is None else state.groups.encode(groups)
        self._items += len(types)
        self._latest = max(self._latest, int(times[-1])) if len(times) else self._latest
        state.add(Items(state.types.encode(types), codes, np.array(times, np.int64)))

    def _flush(self) -> None:
        while self._singles:
            with self._changing():
                types, groups, times = zip(*self._singles[: self.batch_size], strict=True)
                del self._singles[: len(types)]
                self._take(Arrivals(list(types), list(groups), np.array(times if self.plan.timed else (), np.int64)))

    def _require_whole(self) -> None:
        if self._failure is not None:
            raise EpimineError(
                f"This counter stopped in the middle of its work and has no valid counts. {self._failure}"
            )

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """A change that fails half way must never pass for a result."""
        self._require_whole()
        with uninterrupted():
            try:
                yield
            except CounterFull as error:
                self._give_back(error.uncounted)
                raise CounterFull(error.cause, error.uncounted, self.items) from None
            except BaseException as error:
                self._failure = str(error) or "It was interrupted twice."
                raise

    def _give_back(self, uncounted: Arrivals) -> None:
        """Forget the newest items, so that the caller can give them again."""
        if self.plan.timed:
            self._latest = int(min([self._latest, *uncounted.times[:1], *(time for _, _, time in self._singles[:1])]))
        self._items -= len(uncounted.types)
        self._singles = []

    def count_waiting(self) -> None:
        """Count now the items that wait for a full batch. A window is counted only when a result is asked for."""
        self._flush()
        with self._changing():
            if not self.plan.last:  # a window is safe to interrupt, and may take long
                self._state.current_tally()

    def _current_tally(self) -> Tally:
        self.count_waiting()
        return self._state.current_tally()

    def close_groups(self, but: str | None = None) -> None:
        """Free the memory of all groups except one, keeping their counts. A name that returns starts a new group.

        Under `last` it does nothing, because a window needs its groups.
        """
        self._flush()
        with self._changing():
            self._state.close_groups(but)

    def support(self, episode: str | Episode) -> int:
        """The number of occurrences; under `approximate`, a lower bound."""
        return self.bounds(episode)[0]

    def bounds(self, episode: str | Episode) -> tuple[int, int]:
        """The least and the most that the support can be. They differ under `approximate` only."""
        steps = steps_of(episode)
        if self.plan.episodes and steps not in self.plan.episodes:
            raise EpimineError(f"{episode} is not among the episodes that this counter was given.")
        if len(steps) > self.plan.max_size:
            raise EpimineError(f"{episode} is longer than this counter's max_size of {self.plan.max_size}.")
        table = self._current_tally().table
        codes = [self._state.types.find(step) for step in steps]
        places = np.array([-1]) if None in codes else table.locate(np.array(codes, np.int32)[:, None], create=False)
        if places[0] < 0:
            return 0, table.floors[len(steps)] if isinstance(table, ApproximateTable) else 0
        lower = int(to_integers(table.counts[:, places])[0])
        return lower, lower + (int(table.slack(places)[0]) if isinstance(table, ApproximateTable) else 0)

    def to_frame(self, top: int | None = None) -> pl.DataFrame:
        """The columns `episode, size, support, frequency`, by support descending, then size, then text.

        It has every sequence that has occurred, or the `top` of each size. Under `approximate` it adds `lower` and
        `upper`, and `support` is the lower bound.
        """
        return frame_of(self._state, self._current_tally(), self.top if top is None else whole_number(top, "--top"))

    def merge(self, later: "StreamCounter") -> "StreamCounter":
        """Go on with the items that another counter has counted, and return this one. Groups of one name are joined."""
        if not isinstance(later, StreamCounter):
            raise EpimineError(f"merge takes a StreamCounter, not a value of type {type(later).__name__}.")
        self.plan.require_mergeable("merge")
        if differing := self.plan.differences(later.plan):
            raise EpimineError(f"Counters that differ in {' and '.join(differing)} cannot be merged.")
        later._current_tally()
        self._flush()
        with self._changing():
            merge_into(self._state, later._state)
            self._items += later.items
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the counter as plain data. An existing file is replaced atomically."""
        saving.write(path, *self.to_plain())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, memory: str | int | None = None, threads: int | None = None
    ) -> "StreamCounter":
        """The counter that `save` or a checkpoint wrote. `memory` replaces its limit, unless it is approximate."""
        facts, arrays = saving.read(path)
        try:
            counter = cls.from_plain(facts, arrays, memory_option(memory) or facts["memory"], threads)
            if last_row := facts.get("input", {}).get("last_row"):
                counter.add(Arrivals.from_plain(last_row["items"]))
            return counter
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(path) from error

    def to_plain(self) -> tuple[dict[str, Any], Arrays]:
        """The counter as JSON and arrays, which hold until its next change."""
        self._flush()
        self._require_whole()
        facts, arrays = saving.to_plain(self._state)
        own = {"items": self._items, "latest": self._latest, "top": self.top, "memory": self._state.budget.given}
        return facts | own, arrays

    @classmethod
    def from_plain(
        cls, facts: dict[str, Any], arrays: Arrays, memory: int | None = None, threads: int | None = None
    ) -> "StreamCounter":
        counter, plan = cls.__new__(cls), saving.plan_of(facts)
        counter._begin(plan, facts["top"], plan.approximate_in or memory, threads)
        counter._items, counter._latest = facts["items"], facts["latest"]
        with counter._state.budget.unchecked():  # so that a counter that was saved at its limit opens
            saving.fill(counter._state, facts, arrays)
        return counter

    def going_on_from(self, facts: dict[str, Any], arrays: Arrays) -> "StreamCounter":
        """The counter that gave these, with this one's `top`, `memory` and `threads`."""
        return self.from_plain(facts | {"top": self.top}, arrays, self._state.budget.given, self._state.threads)
