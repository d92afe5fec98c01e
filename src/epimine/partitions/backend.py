"""A log on disk, ready to be searched within a memory limit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from epimine.counting.measures import WINDOWS, Measure
from epimine.counting.scope import Scope
from epimine.log.clock import Duration
from epimine.log.eventlog import EventLog
from epimine.log.events import SortedEvents, describe_log
from epimine.partitions.counting import PartitionedCounter
from epimine.partitions.cutting import Partition, cut, rejoined
from epimine.partitions.runs import sort_log
from epimine.partitions.search import PartitionedSearch
from epimine.partitions.shaping import shaped
from epimine.partitions.spill import spill_folder
from epimine.partitions.workers import Workers, workers
from epimine.reading.scanned import ScannedLog
from epimine.runtime.memory import OutOfMemory, fits_in_memory, free_memory, memory_limit
from epimine.runtime.messages import counted, warn
from epimine.runtime.sizes import describe_size, parse_size
from epimine.runtime.threads import thread_count
from epimine.search.backend import Backend, Result
from epimine.search.narrowing import Need, needs_of
from epimine.search.query import Query

LEAST_MEMORY = 600_000_000
_FOR_LIBRARIES = 450_000_000
_BYTES_PER_EVENT = 250  # while a task reads or sorts, with room for a partition larger than planned
_FEWEST_EVENTS, _MOST_EVENTS = 250_000, 4_000_000


class PartitionedBackend(Backend):
    """It is cut for the window of the first scope that it is asked about, and serves that window only."""

    def __init__(self, log: EventLog | ScannedLog, folder: str, events: int, pool: Workers) -> None:
        self._log = shaped(sort_log(log, folder, events, pool), folder, events, pool)
        self.clock, self.ties, self.type_names = self._log.clock, self._log.ties, self._log.type_names
        self._folder, self._events, self._pool = folder, events, pool
        self.threads = 1 if pool.is_cluster else pool.count
        self._counter: PartitionedCounter | None = None

    def scope(
        self, window: Duration, measure: Measure | str, min_gap: Duration | None, max_gap: Duration | None
    ) -> Scope:
        scope = Scope.of(self.clock, window, measure, min_gap, max_gap)
        return replace(scope, span=self._log.span or self.counter(scope).span)

    def counter(self, scope: Scope, needs: Sequence[Need] = ()) -> PartitionedCounter:
        if self._counter is None:
            partitions = cut(self._log, scope.window, self._folder, self._events, self._pool)
            bounds, candidates = (self._log.start, self._log.end), max(self._events // 2, _FEWEST_EVENTS)
            self._counter = PartitionedCounter(
                partitions, self.type_names, scope, bounds, self._folder, self._pool, candidates
            )
        assert scope.window == self._counter.scope.window
        return replace(self._counter, scope=scope, needs=needs)

    def search_by_parts(self, scope: Scope, query: Query, before_levels: Callable[[], object]) -> PartitionedSearch:
        return PartitionedSearch(self.counter(scope, needs_of(query, self.type_names)), query, before_levels)

    def divisor(self, scope: Scope) -> int:
        return self.counter(scope).divisor()

    def whole_log(self, scope: Scope) -> SortedEvents | None:
        partitions = self.counter(scope).partitions
        if len(partitions) != 1 or self._pool.is_cluster:
            return None
        return self._as_whole_log(partitions[0].load())

    def on_all_events(
        self, scope: Scope, task: Callable[[SortedEvents], Result], peak_bytes: Callable[[int, int], int]
    ) -> Result | None:
        """Partitions are small enough to sort, so a task that needs less may take them all and join no answers."""
        counter = self.counter(scope)
        needed = peak_bytes(counter.events, counter.under(WINDOWS).divisor())
        room = self._events * self._pool.count * _BYTES_PER_EVENT
        if counter.partitions and not self._pool.is_cluster and needed <= room and fits_in_memory(needed):
            with suppress(OutOfMemory):  # a large answer may yet fit beside one partition
                return task(self._as_whole_log(rejoined(counter.partitions)))
        return None

    def _as_whole_log(self, events: SortedEvents) -> SortedEvents:
        return replace(events, type_names=self._log.type_names, start=self._log.start, end=self._log.end)

    def on_a_part(self, scope: Scope, task: Callable[[SortedEvents, float], Result]) -> Result:
        counter = self.counter(scope)
        middle = counter.partitions[(len(counter.partitions) - 1) // 2]
        on_partition = partial(_on_partition, task, self._log.type_names, counter.events)
        if not self._pool.is_cluster:  # on this thread, where Ctrl-C reaches it
            return on_partition(middle)
        (result,) = self._pool.map(on_partition, [middle], "Trying one partition")
        return result

    def describe(self) -> str:
        counter = self._counter
        assert counter is not None
        text = describe_log(counter.events, len(self.type_names), counter.groups, self.clock, counter.span)
        return f"{text}, in {counted(len(counter.partitions), 'partition')}"


def _on_partition(
    task: Callable[[SortedEvents, float], Result], type_names: list[str], events: int, partition: Partition
) -> Result:
    log = replace(partition.load(), type_names=type_names)
    return task(log, len(log) / events)


@contextmanager
def partitioned(
    log: EventLog | ScannedLog,
    threads: int | None,
    memory: str | int | None,
    client: Any,
    scheduler: str | None,
    spill_dir: str | os.PathLike[str] | None,
) -> Iterator[PartitionedBackend]:
    """`memory` bounds this process; on a cluster, each thread of a worker."""
    limit = None if memory is None else parse_size(memory, "--memory")
    if limit is not None and limit < LEAST_MEMORY:
        warn(f"Python and its libraries need more than --memory {memory}. Staying under {describe_size(LEAST_MEMORY)}.")
        limit = LEAST_MEMORY
    is_local = client is None and scheduler is None
    room = (limit or (free_memory() // 2 if is_local else 2**62)) - _FOR_LIBRARIES
    tasks = max(1, min(thread_count(threads), room // (_BYTES_PER_EVENT * _FEWEST_EVENTS))) if is_local else 1
    events = min(max(room // (tasks * _BYTES_PER_EVENT), _FEWEST_EVENTS), _MOST_EVENTS)
    with (
        memory_limit(limit) if is_local and isinstance(log, ScannedLog) else nullcontext(),
        spill_folder(spill_dir) as folder,
        workers(client, scheduler, tasks) as pool,
    ):
        yield PartitionedBackend(log, folder, events, pool)
