"""Where a log is kept while it is searched. `partitions.backend` has the other place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from epimine.counting.measures import Measure
from epimine.counting.scope import Scope, divisor_of
from epimine.log.clock import Clock, Duration
from epimine.log.events import SortedEvents
from epimine.log.options import Ties

if TYPE_CHECKING:
    from epimine.counting.counter import Counter
    from epimine.search.narrowing import Need
    from epimine.search.query import Query
    from epimine.search.top_k import Search

Result = TypeVar("Result")


class Backend(ABC):
    """A log that is ready to be searched. It knows nothing of how: `search.strategy` decides that."""

    clock: Clock
    ties: Ties
    type_names: Sequence[str]
    threads: int  # that this process may use

    @abstractmethod
    def scope(
        self, window: Duration, measure: Measure | str, min_gap: Duration | None, max_gap: Duration | None
    ) -> Scope:
        """As `Scope.of`, with this log's clock and span."""

    @abstractmethod
    def counter(self, scope: Scope, needs: Sequence["Need"] = ()) -> "Counter":
        """With `needs`, it may undercount the episodes that lack those types."""

    def search_by_parts(self, scope: Scope, query: "Query", before_levels: Callable[[], object]) -> "Search | None":
        """For a log in parts: a search that gives each part to `search.strategy`, and joins their answers.

        If it has to go level by level after all, it calls `before_levels` first.
        """
        return None

    @abstractmethod
    def divisor(self, scope: Scope) -> int:
        """As `Counter.divisor`, without loading any kernel."""

    @abstractmethod
    def whole_log(self, scope: Scope) -> SortedEvents | None:
        """All the events, if this process can hold them."""

    @abstractmethod
    def on_all_events(
        self, scope: Scope, task: Callable[[SortedEvents], Result], peak_bytes: Callable[[int, int], int]
    ) -> Result | None:
        """`task` of all the events, if it fits in memory. `peak_bytes` takes the numbers of events and of windows."""

    @abstractmethod
    def on_a_part(self, scope: Scope, task: Callable[[SortedEvents, float], Result]) -> Result:
        """`task` of a part that fits in memory, and of its share of all events. It may run in another process."""

    @abstractmethod
    def describe(self) -> str:
        """What the log holds, as a phrase."""


class MemoryBackend(Backend):
    def __init__(self, log: SortedEvents, threads: int) -> None:
        self.log, self.threads = log, threads
        self.clock, self.ties, self.type_names = log.clock, log.ties, log.type_names
        self._divisors: dict[Scope, int] = {}

    def scope(
        self, window: Duration, measure: Measure | str, min_gap: Duration | None, max_gap: Duration | None
    ) -> Scope:
        return Scope.of_log(self.log, window, measure, min_gap, max_gap)

    def counter(self, scope: Scope, needs: Sequence["Need"] = ()) -> "Counter":
        from epimine.counting.log_counter import LogCounter  # the depth-first search starts sooner without it

        return LogCounter(self.log, scope, self.threads)

    def divisor(self, scope: Scope) -> int:
        if scope not in self._divisors:
            self._divisors[scope] = divisor_of(self.log, scope)
        return self._divisors[scope]

    def whole_log(self, scope: Scope) -> SortedEvents:
        return self.log

    def on_all_events(
        self, scope: Scope, task: Callable[[SortedEvents], Result], peak_bytes: Callable[[int, int], int]
    ) -> Result:
        return task(self.log)

    def on_a_part(self, scope: Scope, task: Callable[[SortedEvents, float], Result]) -> Result:
        return task(self.log, 1)

    def describe(self) -> str:
        return self.log.describe()
