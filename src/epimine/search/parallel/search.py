"""Running the parallel search on several threads, which take the first types in turn from the commonest.

In that order the threshold of a `top` has risen before the rarer types are reached.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from epimine.runtime.arrays import grown, unshared_zeros
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import Progress, progress
from epimine.runtime.threads import run_together
from epimine.search.parallel import state
from epimine.search.parallel.answer import FoundSets
from epimine.search.parallel.baskets import BY_COUNT, BY_GROUP
from epimine.search.parallel.descend import descend
from epimine.search.parallel.listing import BLOCK
from epimine.search.parallel.matrix import Matrix, fill_shared, words_for
from epimine.search.parallel.preparing import Prepared, threads_to_prepare
from epimine.search.parallel.state import SetGoal, Sets, SetStack
from epimine.search.parallel.table import MOST_TYPES
from epimine.search.query import Query
from epimine.search.threshold import Threshold

_KEEPS = {"all": state.KEEP_ALL, "closed": state.KEEP_CLOSED, "maximal": state.KEEP_MAXIMAL}
_FIRST_DEPTH = 24
_SHORT_TOP, _SMALL_SIZE = 1000, 2
_FEWEST_ROWS, _ROWS_PER_CALL, _MEMBERS_PER_ROW = 64, 2**15, 10
_WORDS_PER_STEP, _WORK_PER_EVENT, _ROWS_PER_WORK = 4, 5000, 64  # a count takes a step for some words of 64 baskets


class ParallelSearch:
    """It applies `keep` itself, so each episode that it finds is a row."""

    def __init__(self, type_names: Sequence[str], prepared: Prepared, query: Query, threads: int) -> None:
        self.type_names, self.prepared, self.query = type_names, prepared, query
        self.threads, self.type_supports = min(threads, prepared.most_threads), prepared.ranking.supports
        self.short_cuts: Counter[str] = Counter()  # how often each was taken
        self.work = 0  # over all runs
        baskets, ranking = prepared.baskets, prepared.ranking
        count = len(baskets.event_firsts)
        self.shared = self.new_matrix((ranking.shared + 1) * words_for(count), count, is_shared=True)
        fill_shared(baskets, ranking, self.shared, threads_to_prepare(len(baskets.types), threads))

    def new_matrix(self, words: int, baskets: int, is_shared: bool) -> Matrix:
        """Origins serve the scans for `keep`, and the weighing of a matrix that has only some of the baskets."""
        weighing = self.prepared.baskets.weighing
        has_origins = self.query.keep != "all" or not (is_shared or weighing == BY_COUNT)
        return Matrix.of_zeros(words, baskets, weighing, self.prepared.ranking, has_origins)

    def first_limits(self, top: int) -> tuple[int, int]:
        """A short `top` is quickest in one run from the least support."""
        commonest = self.type_supports[:MOST_TYPES]
        is_short = top <= _SHORT_TOP and self.query.min_size <= _SMALL_SIZE
        return 0 if is_short or not len(commonest) else int(commonest[-1]), self.query.max_size

    def run(self, threshold: Threshold) -> FoundSets:
        prepared, pieces = self.prepared, []
        if prepared.ranking.total >= threshold.floor and len(prepared.required) <= self.query.max_size:
            pieces = _Run(self, threshold).finish()
        if threshold.top is None:
            return FoundSets(self.type_names, prepared.codes, pieces)
        sets = Sets.joined([piece.where(threshold.passed_by(piece.supports, piece.sizes)) for piece in pieces])
        # Most labels are of types that the final threshold rules out, and each would cost a text.
        is_used = np.zeros(len(prepared.codes), np.bool_)
        is_used[prepared.ranking.labels[self.type_supports >= threshold.floor]] = is_used[prepared.required] = True
        if not is_used.all():
            sets = sets._replace(members=(np.cumsum(is_used, dtype=np.uint16) - is_used).take(sets.members))
        return FoundSets(self.type_names, prepared.codes[is_used], [sets])


class _Run:
    """One search at one threshold."""

    def __init__(self, search: ParallelSearch, threshold: Threshold) -> None:
        self._search, self._threshold = search, threshold
        per_event = _WORK_PER_EVENT + (threshold.top or 0) // _ROWS_PER_WORK
        self._work_allowed = per_event * len(search.prepared.baskets.types)
        self._next_task = np.zeros(1, np.int64)
        self._lock = threading.Lock()
        self._pieces: list[Sets] = []

    def finish(self) -> list[Sets]:
        with progress("Mining") as shown:
            run_together(self._work, self._search.threads, lambda: self._show(shown))
        return self._pieces

    def _show(self, shown: Progress) -> None:
        if self._pieces:  # Until then the kernel may be compiling.
            shown.advance(0, f"{self._threshold.met:,} episodes with a support of {self._threshold.floor:,} or more")

    def _work(self) -> Iterator[None]:
        search, prepared = self._search, self._search.prepared
        ranking = prepared.ranking
        own = search.new_matrix(
            prepared.own_words, int(ranking.sizes[ranking.shared :].max(initial=0)), is_shared=False
        )
        width = (min(len(prepared.codes), search.query.max_size) // BLOCK + 1) * BLOCK
        stack = _new_stack(prepared, width)
        status = stack.status[0]
        while not status["is_done"]:
            if status["depth"] + status["height"] + 2 >= len(stack.levels):
                stack = _deeper(stack)
            with self._lock:
                goal, rows = self._goal(), self._rows_for_a_call()
            found = Sets.with_room(rows, rows * _MEMBERS_PER_ROW + width + BLOCK)
            descend(prepared.baskets, ranking, search.shared, own, goal, stack, found)
            piece = found.first(status["rows"], status["members"])
            with self._lock:
                self._pieces.append(piece)
                are_answers = np.ones(len(piece.sizes), np.bool_)
                self._threshold.admit(piece.supports, piece.sizes, are_answers, int(status["passed"]))
                search.work += int(status["work"])
                self._threshold.limit_work(search.work // _WORDS_PER_STEP, self._work_allowed)
            yield
        with self._lock:
            search.short_cuts.update({name: int(status[name]) for name in state.SHORT_CUTS})

    def _goal(self) -> SetGoal:
        prepared, query = self._search.prepared, self._search.query
        has_tables = query.keep == "all" and prepared.baskets.weighing != BY_GROUP
        return SetGoal(
            floor=self._threshold.floor,
            floor_size=self._threshold.floor_size,
            min_size=query.min_size,
            max_size=query.max_size,
            keep=_KEEPS[query.keep],
            required=prepared.required,
            next_task=self._next_task,
            head=min(MOST_TYPES, prepared.ranking.shared) if has_tables else 0,
        )

    def _rows_for_a_call(self) -> int:
        """A `top` rises between calls. That takes time for each row held, so calls lengthen as rows mount."""
        top = self._threshold.top
        return max(_FEWEST_ROWS, min(top // 2, _ROWS_PER_CALL), self._threshold.visited // 2) if top else _ROWS_PER_CALL


def _new_stack(prepared: Prepared, width: int) -> SetStack:
    """Its arrays are as long as they could ever need to be. The pages that are never touched take no memory."""
    depth, types = _FIRST_DEPTH, len(prepared.ranking.labels)
    words = words_for(len(prepared.baskets.event_firsts))
    status = unshared_zeros(1, state.STATUS)
    status["depth"] = status["next_choice"] = -1
    return SetStack(
        status=status,
        levels=np.empty(depth, state.LEVEL),
        words=np.empty(depth * 2 * words, state.WORD),
        extensions=np.empty(depth * (types + 1), state.EXTENSION),
        sets=unshared_zeros(depth * width, np.uint16),
        picks=unshared_zeros(depth, state.PICK),
        choices=np.empty(types, state.CHOICE),
        cells=np.empty(2**MOST_TYPES, np.int64),
        keys=unshared_zeros(64, np.uint16),
        terms=np.empty(words * prepared.ranking.planes + 1, state.WORD),
        shifts=np.empty(words * prepared.ranking.planes + 1, np.int64),
        used=unshared_zeros(types + 1, np.int32),
        totals=np.zeros(3 * types, np.int64),
    )


def _deeper(stack: SetStack) -> SetStack:
    by_depth = {name: getattr(stack, name) for name in ("levels", "words", "extensions", "sets", "picks")}
    require_memory(2 * sum(array.nbytes for array in by_depth.values()))
    return stack._replace(**{name: grown(array, 2 * len(array), len(array)) for name, array in by_depth.items()})
