"""The support that an episode needs: fixed, or rising as the best `top` are found."""

from typing import NamedTuple, NoReturn, Protocol

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.graph.graph import EpisodeGraph
from epimine.runtime.arrays import Integers, Ints, Longs, Supports
from epimine.runtime.jit import inline
from epimine.runtime.memory import require_memory
from epimine.search.options import DEFAULT_MAX_RESULTS
from epimine.search.query import ANY_SIZE, Query

# Episodes that are no answer but lead to one take memory too.
_VISITS_PER_RESULT = 4
_WORK_PER_RESULT = 1000
_BYTES_PER_EPISODE = 120
_SMALL_SIZE = 2  # a --min-size up to this is never what makes a search long


class Columns(NamedTuple):
    """Rows by support descending, then size, then text."""

    texts: pl.Series
    sizes: Integers
    supports: Supports


class Answer(Protocol):
    """The episodes that a search found, in no order and in whatever form is quickest for it."""

    @property
    def supports(self) -> Supports: ...
    @property
    def sizes(self) -> Integers: ...

    def found(self) -> "Found":
        """The episodes as nodes of a graph."""

    def columns(self, threads: int) -> Columns | None:
        """The sorted rows, if there is a quicker way to them than through the graph."""


class Found(NamedTuple):
    """Episodes of an answer, in no order. Their graph also holds their prefixes, and may hold more."""

    graph: EpisodeGraph
    nodes: Longs
    supports: Supports

    @property
    def sizes(self) -> Ints:
        return self.graph.sizes[self.nodes]

    def where(self, kept: np.ndarray) -> "Found":
        return Found(self.graph, self.nodes[kept], self.supports[kept])

    def found(self) -> "Found":
        return self

    def columns(self, threads: int) -> None:
        return None


class Floor(Protocol):
    """An episode needs a support of `floor`, and one more if it is larger than `floor_size`."""

    @property
    def floor(self) -> int: ...
    @property
    def floor_size(self) -> int: ...


@inline
def least_support(goal: Floor, size: int) -> int:
    return goal.floor + (size > goal.floor_size)


class Threshold:
    """A `Floor`, and the limits on what a search may find."""

    def __init__(self, query: Query, floor: int, max_size: int, top: int | None = None) -> None:
        self.max_size, self._deep_support = min(max_size, query.max_size), 0
        self.floor, self.floor_size, self.top = floor, ANY_SIZE, top
        self.visited = self.passed_over = self.answers = self.largest = 0
        self._room = 0  # there is memory for so many episodes
        self._query = query
        self._seen: list[Supports] = [np.empty(0, np.int64)]
        self._top_supports: Supports = np.empty(0, np.int64)
        self._top_sizes: Longs = np.empty(0, np.int64)

    @property
    def met(self) -> int:
        return self.visited + self.passed_over

    @property
    def room(self) -> int:
        """How many bytes are known to fit, for the episodes and their table."""
        return self._room * _BYTES_PER_EPISODE

    def least(self, size: int) -> int:
        return least_support(self, size)

    def passed_by(self, supports: Supports, sizes: Integers) -> np.ndarray:
        return (supports > self.floor) | ((supports == self.floor) & (sizes <= self.floor_size))

    def admit(
        self, supports: Supports, sizes: Integers, is_answer: np.ndarray, passed_over: int = 0, largest: int = 0
    ) -> None:
        """Take note of new frequent episodes, and of how many more were passed over and take no memory.

        Raises the floor, or an error if there are too many. `largest` is the greatest of the sizes, if that is known.
        """
        self.passed_over += passed_over
        self.visited += len(supports)
        if self.visited > self._room:  # asking takes as long as finding thousands of episodes
            wanted = self.visited + self.visited // 4
            known_to_fit = require_memory(wanted * _BYTES_PER_EPISODE) // _BYTES_PER_EPISODE
            self._room = max(wanted, known_to_fit // 4)  # other work takes memory too
        self.largest = max(self.largest, largest or int(sizes.max(initial=0)))
        if self.top is None:
            self.answers += int(np.count_nonzero(is_answer))
        else:
            # A prefix is also cut off when the types that it still needs would not fit.
            deep = supports[sizes >= self.max_size - len(self._query.needed)]
            self._deep_support = max(self._deep_support, deep.max(initial=0))
            if self.answers < self.top:
                self._seen.append(supports)
            self._raise_floor(supports[is_answer], sizes[is_answer])
        most = self._query.max_results
        # Under --keep, --max-results counts the rows that are kept. Those that they are chosen from may be more.
        most_answers = most if self._query.keep == "all" else max(most, DEFAULT_MAX_RESULTS)
        if self.answers > most_answers or self.met > _VISITS_PER_RESULT * max(most, DEFAULT_MAX_RESULTS):
            self.give_up(f"The search passed --max-results {most:,}.")

    def limit_work(self, done: int, allowed_for_log: int) -> None:
        """Under --top nobody chose a threshold, and a few million episodes can take hours. So work has a limit too.

        `done` is that of all the search's runs, in steps of a few nanoseconds.
        """
        most = self._query.max_results
        if self.top and done > _WORK_PER_RESULT * max(most, DEFAULT_MAX_RESULTS) + allowed_for_log:
            self.give_up(f"The search passed the work that --max-results {most:,} allows.")

    def size_held_back(self) -> bool:
        """After a run for a `top`: whether a larger `max_size` could have given other first rows."""
        return self.max_size < self._query.max_size and self._deep_support >= self.least(self.max_size + 1)

    def deeper(self) -> "Threshold":
        """For another run, which begins where this one's threshold ended."""
        threshold = Threshold(self._query, self.floor, self.max_size * 3 // 2 + 1, self.top)
        threshold.floor_size = self.floor_size
        return threshold

    def seen_supports(self) -> Supports:
        """After a run that found fewer than `top`: the supports of all the episodes that it visited."""
        return np.concatenate(self._seen)

    def _raise_floor(self, supports: Supports, sizes: Integers) -> None:
        assert self.top is not None
        supports, sizes = np.concatenate([self._top_supports, supports]), np.concatenate([self._top_sizes, sizes])
        if len(supports) >= self.top and (last := int(np.partition(supports, -self.top)[-self.top])) >= self.floor:
            earlier_size = self.floor_size if last == self.floor else ANY_SIZE
            self.floor, self.floor_size = last, ANY_SIZE
            if self._query.keep == "all":  # whether an episode is closed depends on all the others of its support
                places_left = self.top - np.count_nonzero(supports > last)
                last_size = int(np.partition(sizes[supports == last], places_left - 1)[places_left - 1])
                self.floor_size = min(last_size, earlier_size)
        is_in_top = self.passed_by(supports, sizes)
        self._top_supports, self._top_sizes = supports[is_in_top], sizes[is_in_top]
        self.answers = len(self._top_supports) if self._query.keep != "all" else min(len(self._top_supports), self.top)

    def give_up(self, cause: str) -> NoReturn:
        mend = (
            "Ask for a smaller --top or set a --min-support" if self.top else "Raise --min-support or --min-frequency"
        )
        if self.top and self._query.min_size > _SMALL_SIZE:
            mend = "Lower --min-size or --top, set a --min-support"
        sizes = f", of up to {self.largest:,} events," if self.largest else ""  # those passed over have no size here
        raise EpimineError(
            f"{cause} It had found {self.met:,} episodes with a support of {self.floor:,} or more{sizes} and was not "
            f"done. {mend}, set a --max-size, or shorten --window."
        )
