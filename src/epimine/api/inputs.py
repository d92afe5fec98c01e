"""How the public functions take a log: what can be checked is checked first, and only then is the log read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Unpack

from epimine.api.options import ResourceKeywords
from epimine.counting.measures import Measure
from epimine.counting.scope import Scope
from epimine.episodes import Episode, refuse_unquoted_types
from epimine.errors import EpimineError
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions, Ties
from epimine.reading.scanned import ScannedLog
from epimine.reading.shaping.options import check_shaping
from epimine.reading.sources import list_sources
from epimine.runtime.messages import silenced
from epimine.runtime.threads import thread_count
from epimine.search.backend import Backend, MemoryBackend
from epimine.search.query import Query, warn_of_absent

Log = EventLog | ScannedLog

_FINEST_TICK = Fraction(1, 10**150)  # every duration that can be typed is a whole number of these
EVENTS_WORTH_A_PREVIEW = 5_000_000
_PREVIEW_BYTES = 1 << 16


class OpenLog:
    """A log with the resources that it may use. The first question reads it, and later ones find it ready."""

    def __init__(self, log: Log, resources: ResourceKeywords, stack: ExitStack) -> None:
        self.log, self._resources, self._stack = log, resources, stack
        self._threads = thread_count(resources.get("threads"))
        self.asks_for_partitions = any(resources.get(name) is not None for name in ("memory", "client", "scheduler"))

    @property
    def is_in_memory(self) -> bool:
        return not self.asks_for_partitions and (isinstance(self.log, EventLog) or self.log.fits)

    @cached_property
    def backend(self) -> Backend:
        if self.is_in_memory:
            return MemoryBackend(require_log(self.log), self._threads)
        from epimine.partitions.backend import partitioned

        given: dict[str, Any] = dict.fromkeys(ResourceKeywords.__annotations__) | self._resources
        return self._stack.enter_context(partitioned(self.log, **given))

    @cached_property
    def description(self) -> str:
        """What the log holds, as a phrase. A function that reads the log in one pass sets it."""
        return self.backend.describe()


AnyLog = Log | OpenLog


@contextmanager
def opened(log: AnyLog, **resources: Unpack[ResourceKeywords]) -> Iterator[OpenLog]:
    """The log for as many questions as the block has: in partitions if the options ask or it would not fit."""
    if isinstance(log, OpenLog):
        yield log
        return
    with ExitStack() as stack:
        yield OpenLog(_checked(log), resources, stack)


def require_log(log: Any) -> EventLog:
    """The log in memory, or a pointer to `read` for a caller who passed a path or a table."""
    log = _checked(log)
    return log.loaded if isinstance(log, ScannedLog) else log


def _checked(log: Any) -> Log:
    if not isinstance(log, EventLog | ScannedLog):
        raise EpimineError(f"The first argument must be a log, not a {type(log).__name__}. Make one with epimine.read.")
    return log


def keeping(log: Log, columns: Sequence[str]) -> Log:
    """A scanned log that will keep these columns too. One that has been read keeps what it has."""
    if not isinstance(log, ScannedLog) or set(columns) <= set(log.keep_columns):
        return log
    return replace(log, keep_columns=tuple(dict.fromkeys([*log.keep_columns, *columns])))


@dataclass(frozen=True)
class Preview:
    """What is known of a log before it is read. Whatever it refuses, the whole log would refuse."""

    clock: Clock
    ties: Ties
    options: ReadOptions
    files: Sequence[str]  # which no output may replace


def preview(log: Log) -> Preview:
    log = _checked(log)
    if isinstance(log, ScannedLog) and "loaded" in vars(log):
        log = log.loaded
    if isinstance(log, EventLog):
        return Preview(log.clock, log.ties, log.origin.options, log.origin.sources)
    is_long = sum(map(log.estimated_events, log.paths)) >= EVENTS_WORTH_A_PREVIEW
    # Under --where the first rows may all be left out, and then they say nothing about the times.
    are_telling = not log.options.where and not log.options.in_order
    clock = _first_clock(log) if is_long and are_telling else Clock(blank=True)
    files = [source.path or "/dev/stdin" for source in list_sources(log.source)]
    return Preview(replace(clock, tick=_FINEST_TICK), log.options.ties or "unordered", log.options, files)


def _first_clock(log: ScannedLog) -> Clock:
    """The first rows tell whether the times are dates, and so whether durations need a unit."""
    from epimine.reading.reader import Reader

    # If the first rows are bad or leave the times in doubt, the whole reading will deal with them.
    with suppress(EpimineError), silenced():
        reader = Reader(log.paths[0], replace(log.options, start=None, end=None), batch_bytes=_PREVIEW_BYTES)
        with closing(batch.clock for batch in reader) as clocks:
            return next(clocks, Clock(blank=True))
    return Clock(blank=True)


@dataclass(frozen=True)
class Question:
    """What a user asks of a log: a scope as it was typed, and the episodes or the search within it."""

    window: Duration
    measure: Measure | str
    min_gap: Duration | None = None
    max_gap: Duration | None = None
    episodes: Sequence[Episode] = ()
    query: Query | None = None

    def scope_on(self, clock: Clock) -> Scope:
        return Scope.of(clock, self.window, self.measure, self.min_gap, self.max_gap)

    def check(self, known: Preview) -> None:
        """Refuse what no further row could mend."""
        check_shaping(known.options, Clock(blank=True) if known.options.in_order else known.clock)
        self._check_fit(self.scope_on(known.clock), known.ties)

    def ask(self, source: OpenLog) -> tuple[Backend, Scope]:
        """Check the question, then read the log wherever it is kept."""
        if source.asks_for_partitions or isinstance(source.log, ScannedLog):  # otherwise no reading can be spared
            self.check(preview(source.log))
        return source.backend, self._scope_in(source.backend)

    def load(self, log: Log, known: Preview | None = None) -> tuple[EventLog, Scope]:
        """Check the question, then read the log into memory. `known` is its preview, if the caller has one."""
        self.check(known or preview(log))
        log = require_log(log)
        return log, self._scope_in(MemoryBackend(log, 1))

    def _scope_in(self, backend: Backend) -> Scope:
        scope = backend.scope(self.window, self.measure, self.min_gap, self.max_gap)
        self._check_fit(scope, backend.ties)
        refuse_unquoted_types(self.episodes, backend.type_names)
        scope.warn_of_unmet_bounds(self.episodes, backend.ties)
        named = [name for episode in self.episodes for name in episode.named_types]
        if self.query:
            named += [*self.query.needed, *self.query.exclude]
        warn_of_absent(named, backend.type_names)
        return scope

    def _check_fit(self, scope: Scope, ties: Ties) -> None:
        for episode in self.episodes:
            scope.check(episode, ties)
        if self.query:
            self.query.check(scope, ties)
