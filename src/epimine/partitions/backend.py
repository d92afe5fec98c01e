"""A log on disk, ready to be searched within a memory limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from epimine.counting.scope import Scope
from epimine.log.description import describe_log
from epimine.log.eventlog import EventLog
from epimine.partitions.counting import PartitionedCounter
from epimine.partitions.cutting import Partition, cut
from epimine.partitions.runs import sort_log
from epimine.partitions.spill import spill_folder
from epimine.partitions.workers import Workers, workers
from epimine.reading.scanned import ScannedLog
from epimine.runtime.memory import free_memory, memory_limit
from epimine.runtime.messages import counted, warn
from epimine.runtime.sizes import describe_size, parse_size
from epimine.runtime.threads import thread_count
from epimine.search.levelwise.search import LevelwiseSearch
from epimine.search.narrowing import narrowed, needs_of, sample_of
from epimine.search.query import Query
from epimine.search.strategy import (
    answer,
    frequent_episodes,
    hint_of,
    may_run_away,
    nothing_found,
    refuse_runaway,
    wants_leaders,
)
from epimine.search.threshold import Found
from epimine.search.top_k import ThresholdGuess

LEAST_MEMORY = 600_000_000
_FOR_LIBRARIES = 450_000_000
_BYTES_PER_EVENT = 250  # while a task reads or sorts, with room for a partition larger than planned
_FEWEST_EVENTS, _MOST_EVENTS = 250_000, 4_000_000


class PartitionedSite:
    """It is cut for the window of the first scope that it is asked about, and serves that window only."""

    def __init__(self, log: EventLog | ScannedLog, folder: str, events: int, pool: Workers) -> None:
        self._log = sort_log(log, folder, events, pool)
        self.clock, self.ties, self.type_names = self._log.clock, self._log.ties, self._log.type_names
        self._folder, self._events, self._pool = folder, events, pool
        self.threads = 1 if pool.is_cluster else pool.count
        self._counter: PartitionedCounter | None = None

    def counter(self, scope: Scope) -> PartitionedCounter:
        if self._counter is None:
            partitions: list[Partition] = cut(self._log, scope.window, self._folder, self._events, self._pool)
            bounds, candidates = (self._log.start, self._log.end), max(self._events // 2, _FEWEST_EVENTS)
            self._counter = PartitionedCounter(partitions, scope, bounds, self._folder, self._pool, candidates)
        assert scope.window == self._counter.scope.window
        return replace(self._counter, scope=scope)

    def divisor(self, scope: Scope) -> int:
        return self.counter(scope).divisor()

    def frequent(self, scope: Scope, query: Query) -> Found:
        least = query.least_support(self.divisor(scope))
        if least > self.divisor(scope) or not set(query.needed) <= set(self.type_names):
            return nothing_found(self.type_names)
        first, *others = self.counter(scope).partitions
        if not others and not self._pool.is_cluster:  # it fits after all, and the searches in memory are quicker
            whole = replace(first.load(), type_names=self.type_names, start=self._log.start, end=self._log.end)
            return frequent_episodes(whole, scope, query, self.threads)
        counter, hint = replace(self.counter(scope), needs=needs_of(query, self.type_names)), None
        if may_run_away(query) or wants_leaders(query):
            middle = counter.partitions[len(others) // 2]
            probe = partial(_try_partition, scope, query, least, counter.events, self.type_names, self.threads)
            if self._pool.is_cluster:
                (hint,) = self._pool.map(probe, [middle], "Trying one partition")
            else:
                hint = probe(middle)
        return answer(LevelwiseSearch(counter, self.type_names, query), query, scope, least, hint)

    def describe(self) -> str:
        assert self._counter is not None
        parts = self._counter.partitions
        span = (min(part.earliest for part in parts), max(part.latest for part in parts)) if parts else None
        text = describe_log(self._counter.events, len(self.type_names), self._counter.groups, self.clock, span)
        return f"{text}, in {counted(len(parts), 'partition')}"


def _try_partition(
    scope: Scope, query: Query, least: int, events: int, type_names: list[str], threads: int, partition: Partition
) -> ThresholdGuess | None:
    """Learn in memory what levels would show only after many passes: where a `top` ends, or that there is no end."""
    log = replace(partition.load(), type_names=type_names)
    if not wants_leaders(query):
        refuse_runaway(narrowed(log, scope, query, least, threads), scope, query, least, threads)
        return None
    least = least * len(log) // events
    log = narrowed(log, scope, query, least, threads)
    sample = sample_of(log, scope) or log
    return hint_of(sample, scope, query, least * len(sample) // max(len(log), 1), threads)


@contextmanager
def partitioned(
    log: EventLog | ScannedLog,
    threads: int | None,
    memory: str | int | None,
    client: Any,
    scheduler: str | None,
    spill_dir: str | os.PathLike[str] | None,
) -> Iterator[PartitionedSite]:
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
        yield PartitionedSite(log, folder, events, pool)
