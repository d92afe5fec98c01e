"""All that a counter knows: names, counts, and the items that can still change them.

Items wait in a backlog and are counted in segments. Under a gap limit the backlog then keeps those at which a later
occurrence may begin, and under `--last` the window. A window is counted only when asked about: by adding and
removing what has changed if that is little, and else afresh.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from epimine.log.names import Names
from epimine.runtime.interrupts import uninterrupted
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.messages import counted
from epimine.streams.approximate import NAME_BYTES, ApproximateTable, capacity
from epimine.streams.arrivals import Arrivals, Coded, encoded
from epimine.streams.budget import MemoryBudget
from epimine.streams.dense import DenseTable
from epimine.streams.expired import ExpiredGroups
from epimine.streams.items import NO_ITEMS, Backlog, Items, after, before, marked, of_groups, renumbered
from epimine.streams.per_group import plain_type, types_in_groups
from epimine.streams.plan import Limit, Plan
from epimine.streams.tally import Tally

_BATCH_SECONDS = 0.2
_FIRST_BATCH, _LARGEST_BATCH = 2**9, 2**21
_FIXED_BATCH = 2**15  # approximate bounds depend on where segments end, so the clock must not decide that
_FEW_ITEMS = 2**12  # so few that removing them would cost more than it saves
_OTHER_TYPE = ""  # stands for all that no given episode has
_UNDO_COST = 16  # items that a dense table counts in the time that it takes one back


class CounterFull(OutOfMemory):
    """A counter has reached its limit and is whole. It has given back its newest items, `uncounted`."""

    def __init__(self, cause: str, uncounted: Arrivals, items: int | None = None) -> None:
        super().__init__(cause if items is None else f"{cause} It stopped after {counted(items, 'item')}.")
        self.cause, self.uncounted = cause, uncounted

    def __reduce__(self) -> tuple[Any, ...]:
        return OutOfMemory, self.args  # another process has no counter to go on with


class CounterState:
    def __init__(self, plan: Plan, memory: int | None, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.budget = MemoryBudget(plan, memory)
        self.types = Names(plan.tracked_types, fixed=True) if plan.has_fixed_types else Names()
        self.groups = Names()
        self.backlog = Backlog()
        self.tally: Tally | None = None if plan.last else self._new_tally()
        self.counted = 0  # the items at the backlog's start that the tally knows
        self._largest_batch = min(_LARGEST_BATCH, memory // 512) if memory else _LARGEST_BATCH
        self._batch_size = _FIRST_BATCH  # items that take a moment to count
        if plan.approximate_in:
            self._batch_size = self._largest_batch = min(capacity(plan, 1) // 16, _FIXED_BATCH)
        self._size_after_trim = self._types_after_trim = 0  # after the backlog, and the types, were last trimmed
        self._left_window = 0  # items that have left the window since it was counted afresh

    def _new_tally(self) -> Tally:
        return Tally(self.plan, self.budget, self.threads)

    @property
    def batch_size(self) -> int:
        """The most items to `add` at once."""
        is_fixed = self.plan.approximate_in and not self.plan.last
        return self._batch_size - (self.backlog.size - self.counted if is_fixed else 0)

    def _encoded(self, arrivals: Arrivals) -> Items:
        plan, (types, groups, times) = self.plan, arrivals
        codes = np.full(len(types), self.groups.code(""), np.int32) if groups is None else encoded(groups, self.groups)
        if not plan.per_group:
            return Items(encoded(types, self.types), codes, np.array(times, np.int64))
        plain = Names(plan.tracked_types, fixed=bool(plan.episodes))
        plain_types = encoded(types, plain)
        own_types = types_in_groups(plain_types, [*plain.names, _OTHER_TYPE], codes, self.groups.names, self.types)
        return Items(own_types, codes, np.array(times, np.int64))

    def add(self, arrivals: Arrivals) -> None:
        self.backlog.append(self._encoded(arrivals))
        if self.plan.last:
            self._batch_size = self._largest_batch
            if self.backlog.size > 2 * self._size_after_trim + _FEW_ITEMS:
                self._drop_tally()
        elif (waiting := self.backlog.size - self.counted) >= self._batch_size:
            assert self.tally
            if self.plan.approximate_in or waiting >= max(self.counted // 8, self.tally.table.least_batch):
                self._count_waiting(self.tally)
        types = 0 if self.plan.approximate_in else len(self.types)  # the approximate table has room for their names
        with self._giving_back_when_full():
            self.budget.hold("groups", len(self.groups) * NAME_BYTES)
            self.budget.hold("items", self.backlog.bytes + types * NAME_BYTES)

    @contextmanager
    def _giving_back_when_full(self) -> Iterator[None]:
        """Turns a lack of memory into `CounterFull`. An approximate table cannot undo its pruning, so it just fails."""
        try:
            yield
        except OutOfMemory as error:
            if self.plan.approximate_in:
                raise
            raise CounterFull(str(error), self._take_back_waiting()) from error

    def _take_back_waiting(self) -> Arrivals:
        """Remove the items that the tally does not know, and the names that came with them. A window keeps all."""
        if self.plan.last:
            return Arrivals([], None, NO_ITEMS.times)
        assert self.tally
        items = self.backlog.items
        waiting = items.pick(slice(self.counted, None))
        types = list(map(plain_type, self.types.names)) if self.plan.per_group else [*self.types.names, _OTHER_TYPE]
        groups = self.groups.names
        self.backlog = Backlog(items.pick(np.arange(self.counted)))
        self.groups.keep(np.arange(len(self.groups)) < len(self.tally.lengths))
        if not self.plan.episodes:
            self.types.keep(np.arange(len(self.types)) < self.tally.types)
        return Arrivals(Coded(types, waiting.types), Coded(groups, waiting.groups), waiting.times)

    def current_tally(self) -> Tally:
        """The tally, with every item counted. An interruption spoils nothing under `--last`, and else everything."""
        if not self.plan.last:
            assert self.tally
            if self.counted < self.backlog.size:
                self._count_waiting(self.tally)
            return self.tally
        tally, self.tally = self.tally, None
        if tally is None or (self.counted < self.backlog.size and not self._slide(tally)):
            self._drop_tally()
            tally = self._new_tally()
            if self.backlog.size:
                self._count_new(tally)
        self.tally = tally
        return tally

    def _count_new(self, tally: Tally) -> None:
        items, span = self.backlog.items, self.plan.span
        old, new = items.pick(slice(self.counted)), items.pick(slice(self.counted, None))
        tally.track(self.types)
        tally.add(
            before(old, new, span, len(self.groups)) if span else NO_ITEMS, new, len(self.types), len(self.groups)
        )
        self.counted = self.backlog.size

    def _count_waiting(self, tally: Tally) -> None:
        began, waiting = time.perf_counter(), self.backlog.size - self.counted
        with self._giving_back_when_full():
            self._count_new(tally)
        if self.plan.span is None:
            self.backlog = Backlog()
        elif self.backlog.size > 2 * self._size_after_trim:
            self.backlog.keep_newest(self.plan.span, len(self.groups))
            self._size_after_trim = self.backlog.size
        self.counted = self.backlog.size
        if self.plan.timed and len(self.groups) > 2 * self.backlog.size + self._largest_batch // 8:
            self._expire_groups(tally)
        if (
            isinstance(tally.table, ApproximateTable)
            and len(self.types) > 2 * self._types_after_trim + self._largest_batch
        ):
            self._forget_types(tally.table)
        if waiting >= self._batch_size and not self.plan.approximate_in:
            fitting = int(waiting * _BATCH_SECONDS / max(time.perf_counter() - began, 1e-6))
            self._batch_size = max(16, min(fitting, 16 * self._batch_size, self._largest_batch))

    def _expire_groups(self, tally: Tally) -> None:
        items = self.backlog.items
        active = marked(items.groups, len(self.groups))
        tally.expired.add(list(compress(self.groups.names, (~active).tolist())), tally.lengths[~active])
        tally.lengths = tally.lengths[active]
        self.backlog = Backlog(items._replace(groups=self.groups.keep(active)[items.groups]))

    def _recall_expired_groups(self, tally: Tally) -> None:
        groups = tally.expired.joined_with(self.groups.names, tally.lengths)  # in which the active ones come first
        self.groups.encode(groups["group"])
        tally.lengths, tally.expired = groups["length"].to_numpy(writable=True), ExpiredGroups()

    def open_groups(self) -> list[str]:
        """The groups that a later item could go on, all of which are then in `groups`."""
        if self.plan.last:
            self._drop_tally()
        elif (tally := self.current_tally()).expired.items:
            self._recall_expired_groups(tally)
        return self.groups.names

    def replace_backlog(self, items: Items) -> None:
        """With items that have been counted, unless they are a window, whose tally has been dropped."""
        self.backlog, self._size_after_trim = Backlog(items), items.size
        self.counted = 0 if self.plan.last else items.size

    def _forget_types(self, table: ApproximateTable) -> None:
        items = self.backlog.items
        codes = self.types.keep(table.types_in_use(len(self.types)) | marked(items.types, len(self.types)))
        table.renumber_types(codes)
        self.backlog, self._types_after_trim = (
            Backlog(items._replace(types=renumbered(items.types, codes))),
            len(self.types),
        )

    def _leave_window(self) -> Items:
        last = self.plan.last
        assert last
        gone = self.backlog.keep_newest(Limit(last.length - last.timed, last.timed), len(self.groups))
        self.counted = self._size_after_trim = self.backlog.size
        return gone

    def _drop_tally(self) -> None:
        """Keep the window's items and their names alone."""
        with uninterrupted():
            self.tally = None
            self._leave_window()
            types, groups, times = self.backlog.items
            if not self.plan.has_fixed_types:
                types = renumbered(types, self.types.keep(marked(types, len(self.types))))
            groups = self.groups.keep(marked(groups, len(self.groups)))[groups]
            self.backlog = Backlog(Items(types, groups, times.copy()))
            self.counted = self._left_window = 0

    def _slide(self, tally: Tally) -> bool:
        """Bring a window's tally up to date, unless counting afresh is quicker or is due, to free what has left."""
        plan, groups = self.plan, len(self.groups)
        undoes = isinstance(tally.table, DenseTable) and not plan.max_gap
        cost = (self.backlog.size - self.counted) * (_UNDO_COST if undoes else 3)
        if plan.approximate_in or cost > self.counted or self._left_window > self.counted + _FEW_ITEMS:
            return False
        self._count_new(tally)
        with uninterrupted():
            gone = self._leave_window()
        self._left_window += gone.size
        if gone.size:
            if plan.span:
                later = after(self.backlog.items, gone, plan.span, groups)
            elif isinstance(tally.table, DenseTable):
                later = NO_ITEMS
            else:
                later = of_groups(self.backlog.items, gone, groups)
            if gone.size + 2 * later.size > self.backlog.size:
                return False
            tally.remove(gone, later)
        return True

    def close_groups(self, but: str | None) -> None:
        """Forget all groups except one, keeping their counts. Their windows, if any, stay."""
        if self.plan.last or self.tally is None or (self.groups.names in ([], [but]) and not self.tally.expired.items):
            return
        stays = np.array([name == but for name in self.open_groups()])
        self.tally.keep_groups(np.flatnonzero(stays))
        items = self.backlog.items
        items = items.pick(stays[items.groups])
        self.replace_backlog(items._replace(groups=self.groups.keep(stays)[items.groups]))
