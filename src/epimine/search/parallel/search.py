"""Running the parallel search on several threads, which take the first types in turn from the commonest.

In that order a `top` needs one run: its threshold has risen before the rarer types are reached.
"""

import threading
from collections import Counter
from collections.abc import Sequence

import numpy as np

from epimine.runtime.arrays import grown
from epimine.runtime.memory import OutOfMemory, require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.search.parallel import state
from epimine.search.parallel.answer import FoundSets
from epimine.search.parallel.baskets import BY_GROUP
from epimine.search.parallel.descend import descend
from epimine.search.parallel.listing import BLOCK
from epimine.search.parallel.matrix import Matrix, fill_shared, words_for
from epimine.search.parallel.preparing import Prepared
from epimine.search.parallel.state import Goal, Sets, Stack
from epimine.search.parallel.table import MOST_TYPES
from epimine.search.query import Query
from epimine.search.threshold import Threshold

_KEEPS = {"all": state.KEEP_ALL, "closed": state.KEEP_CLOSED, "maximal": state.KEEP_MAXIMAL}
_FIRST_DEPTH = 24
_FEWEST_ROWS, _ROWS_PER_CALL, _MEMBERS_PER_ROW = 64, 2**15, 10


class ParallelSearch:
    def __init__(self, type_names: Sequence[str], prepared: Prepared, query: Query, threads: int) -> None:
        self._type_names, self._prepared, self._query = type_names, prepared, query
        self._threads = min(threads, prepared.most_threads)
        top = query.top if query.uses_top_k else None
        self._threshold = Threshold(query, prepared.least, query.max_size, top)
        self._next_task = np.zeros(1, np.int64)
        self._lock, self._abandoned = threading.Lock(), False
        self._pieces: list[Sets] = []
        self.short_cuts: Counter[str] = Counter()  # how often each was taken

    def run(self) -> FoundSets:
        prepared, threshold = self._prepared, self._threshold
        if prepared.ranking.total >= prepared.least and len(prepared.required) <= self._query.max_size:
            try:
                self._search()
            except (OutOfMemory, MemoryError) as error:
                threshold.give_up(str(error) if isinstance(error, OutOfMemory) else "Memory ran out.")
        if threshold.top is None:
            return FoundSets(self._type_names, prepared.codes, self._pieces)
        sets = Sets.joined(self._pieces)
        sets = sets.where(threshold.passed_by(sets.supports, sets.sizes))
        # Most labels are of types that the final threshold rules out, and each would cost a text.
        is_used = np.zeros(len(prepared.codes), np.bool_)
        is_used[sets.members] = True
        labels = np.cumsum(is_used, dtype=np.uint16) - is_used
        return FoundSets(self._type_names, prepared.codes[is_used], [sets._replace(members=labels[sets.members])])

    def _search(self) -> None:
        baskets, ranking = self._prepared.baskets, self._prepared.ranking
        count = len(baskets.event_firsts)
        shared = self._matrix((ranking.shared + 1) * words_for(count), count)
        fill_shared(baskets, ranking, shared)
        try:
            with progress("Mining") as shown:
                run_all(
                    self._work, [shared] * self._threads, self._threads, lambda _: shown.advance(0, self._describe())
                )
        finally:
            self._abandoned = True

    def _describe(self) -> str:
        threshold = self._threshold
        return f"{threshold.met:,} episodes with a support of {threshold.floor:,} or more"

    def _matrix(self, words: int, baskets: int) -> Matrix:
        prepared = self._prepared
        return Matrix.of_zeros(words, baskets, prepared.baskets.weighing, prepared.ranking, self._query.keep != "all")

    def _work(self, shared: Matrix) -> None:
        prepared, ranking = self._prepared, self._prepared.ranking
        own = self._matrix(prepared.own_words, int(ranking.sizes[ranking.shared :].max(initial=0)))
        width = (min(len(prepared.codes), self._query.max_size) // BLOCK + 1) * BLOCK
        stack = _new_stack(prepared, width)
        status = stack.status[0]
        while not (status["is_done"] or self._abandoned):
            if status["depth"] + status["height"] + 2 >= len(stack.levels):
                stack = _deeper(stack)
            with self._lock:
                goal, rows = self._goal(), self._rows_for_a_call()
            found = Sets.with_room(rows, rows * _MEMBERS_PER_ROW + width + BLOCK)
            descend(prepared.baskets, ranking, shared, own, goal, stack, found)
            piece = found.first(status["rows"], status["members"])
            with self._lock:
                self._pieces.append(piece)
                self._threshold.admit(
                    piece.supports, piece.sizes, np.ones(len(piece.sizes), np.bool_), int(status["passed"])
                )
        with self._lock:
            self.short_cuts.update({name: int(status[name]) for name in state.SHORT_CUTS})

    def _goal(self) -> Goal:
        prepared, query = self._prepared, self._query
        has_tables = query.keep == "all" and prepared.baskets.weighing != BY_GROUP
        return Goal(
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
        return max(_FEWEST_ROWS, top // 4, self._threshold.visited // 4) if top else _ROWS_PER_CALL


def _new_stack(prepared: Prepared, width: int) -> Stack:
    """Its arrays are as long as they could ever need to be. The pages that are never touched take no memory."""
    depth, types = _FIRST_DEPTH, len(prepared.ranking.labels)
    words = words_for(len(prepared.baskets.event_firsts))
    status = np.zeros(1, state.STATUS)
    status["depth"] = status["next_choice"] = -1
    return Stack(
        status=status,
        levels=np.empty(depth, state.LEVEL),
        words=np.empty(depth * 2 * words, state.WORD),
        extensions=np.empty(depth * (types + 1), state.EXTENSION),
        sets=np.empty(depth * width, np.uint16),
        picks=np.empty(depth, state.PICK),
        choices=np.empty(types, state.CHOICE),
        cells=np.empty(2**MOST_TYPES, np.int64),
        keys=np.empty(64, np.uint16),
        terms=np.empty(words * prepared.ranking.planes + 1, state.WORD),
        shifts=np.empty(words * prepared.ranking.planes + 1, np.int64),
        used=np.empty(types + 1, np.int32),
        totals=np.zeros(3 * types, np.int64),
    )


def _deeper(stack: Stack) -> Stack:
    by_depth = {name: getattr(stack, name) for name in ("levels", "words", "extensions", "sets", "picks")}
    require_memory(2 * sum(array.nbytes for array in by_depth.values()))
    return stack._replace(**{name: grown(array, 2 * len(array), len(array)) for name, array in by_depth.items()})
