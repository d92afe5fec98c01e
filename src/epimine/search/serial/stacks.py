"""The stacks of the search: making them and growing them."""

import numpy as np

from epimine.runtime.arrays import Flags, Positions, aligned, grown, in_huge_pages, unshared_zeros
from epimine.runtime.memory import require_memory
from epimine.search.serial.absorbed import MOST_FITS
from epimine.search.serial.automata import NARROW, UNUSED_LANES
from epimine.search.serial.rows import LANES, MOST_PACKED
from epimine.search.serial.sharing import share
from epimine.search.serial.state import (
    AUTOMATA,
    LEVEL,
    MET,
    MOST_LANES,
    PLANES,
    PROJECTED_ONE_IN,
    RECORD,
    SLACK,
    STATUS,
    STEP,
    Automata,
    Projection,
    Records,
    Row,
    Scratch,
    Stack,
)

# A thread's projections may always take this much. A prefix whose projection would not fit goes without.
_FREE_EVENTS, _FREE_ROW_BYTES, _FREE_WORDS = 2**19, 2**23, 2**20
_WORDS_PER_EVENT = 4  # for the planes of a long log, without which a dense one takes several times as long
_WORTH_LENDING = 2**20  # words of a base; a smaller one is copied
_MOST_RECORDS_AHEAD = 2**20
_STATES = 2**14  # of automata with narrow rows, which then have 16-bit names and stay in the processor's cache
_LISTS_MET, _ENTRIES_MET = 2**10, 2**17  # of states, that are kept to be compared with later ones
_MOST_TABLES = 4
_LEVELS = 64  # at first


class Workspace:
    """One thread's arrays. They are as long as they could need to be, and what stays untouched is free."""

    def __init__(self, whole: Projection, types: int) -> None:
        events = len(whole.reach)
        flat = max(events, min(2 * events, _FREE_EVENTS)) + SLACK
        own_events = min(6 * events + SLACK, max(_FREE_EVENTS, events // PROJECTED_ONE_IN), MOST_PACKED - 1)
        row_bytes = min(4 * LANES * (events + 2), max(_FREE_ROW_BYTES, 8 * events))

        def positions(length: int) -> np.ndarray:
            return np.empty(length, np.uint32)

        def few_positions(length: int) -> Positions:
            return unshared_zeros(length, np.uint32)

        def like(column: np.ndarray) -> np.ndarray:
            return np.empty(own_events if len(column) else 0, column.dtype)

        own = Projection(
            codes=positions(own_events),
            follows=like(whole.follows),
            reach=positions(own_events),
            clock=like(whole.clock),
            origin=like(whole.origin),
            stops=whole.stops,
            closes=whole.closes,
            distances=aligned(row_bytes, np.uint8),
            delays=aligned(row_bytes if len(whole.clock) else 0, np.uint8),
        )
        lists = 2 * (events + flat + 3 * SLACK) + _ENTRIES_MET
        self._word_count = min(256 * events, max(_FREE_WORDS, _WORDS_PER_EVENT * events))
        words = aligned(self._word_count, np.uint64)
        self.stack = Stack(
            status=unshared_zeros(1, STATUS),
            levels=np.zeros(_LEVELS, LEVEL),
            path=few_positions(_LEVELS),
            steps=np.empty(4 * (types + 2 * SLACK) + _LEVELS * MOST_LANES, STEP),
            starts=positions(lists),
            ends=positions(lists),
            masks=positions(lists),
            own=own,
            words=words,
            base=words,
            automata=_empty_automata(is_weighted=len(whole.clock) > 0),
            tables=positions(_MOST_TABLES * (events + 1) if events > own_events else 0),
            methods=unshared_zeros(AUTOMATA + 1, np.int64),
            records=np.empty(0, RECORD),
            answers=np.empty(0, np.bool_),
        )
        self._recorded, self._events = 0, events
        self.scratch = Scratch(
            offsets=positions(events + 1),
            codes=positions(flat),
            marks=positions(flat),
            owners=positions(flat),
            positions=positions(flat),
            ranks=positions(flat),
            weights=positions(events + 1),
            chosen=positions(flat // 32 + 1),
            tallies=unshared_zeros(types + SLACK, np.uint64),
            slots=few_positions(types + 1),
            kept=few_positions(types + SLACK),
            totals=few_positions(types + LANES),
            gaps=positions(2 * (MOST_FITS + _LEVELS)),
        )
        self.status = self.stack.status[0]

    @property
    def is_done(self) -> bool:
        return bool(self.status["depth"] < 0)

    def take_records(self) -> tuple[Records, Flags]:
        """Those since the last call, and which are answers. Later ones are written after them, so they need no copy."""
        stack, count = self.stack, int(self.status["records"])
        self.stack = stack._replace(records=stack.records[count:], answers=stack.answers[count:])
        self._recorded += count
        return stack.records[:count], stack.answers[:count]

    def make_room(self, records: int) -> None:
        """For so many records, and in whatever made the kernel pause."""
        stack, status = self.stack, self.status
        if len(stack.records) < records:
            length = 2 * records + min(4 * self._recorded, _MOST_RECORDS_AHEAD)
            self.stack = stack._replace(records=in_huge_pages(length, RECORD), answers=np.empty(length, np.bool_))
        depth = max(int(status["depth"]), 0)
        self._grow(depth + 2, status["lists_wanted"], status["steps_wanted"], used=stack.levels[depth]["list_top"])
        if status["words_wanted"] > len(stack.words):
            level = stack.levels[depth]
            require_memory(int(status["words_wanted"] - level["type_rows"]) * stack.words.itemsize)
            self._use_base_of(stack, 2 * status["words_wanted"], slice(level["type_rows"], level["plane_top"]))

    def _grow(self, levels: int, lists: int, steps: int, used: int) -> None:
        stack = self.stack
        if lists > len(stack.starts):
            require_memory(3 * int(used) * stack.starts.itemsize)
            starts, ends, masks = (grown(column, 2 * lists, used) for column in (stack.starts, stack.ends, stack.masks))
            stack = stack._replace(starts=starts, ends=ends, masks=masks)
        if steps > len(stack.steps):
            stack = stack._replace(steps=grown(stack.steps, 2 * steps, len(stack.steps)))
        if levels > len(stack.levels):
            depth = len(stack.levels)
            stack = stack._replace(
                levels=grown(stack.levels, 2 * levels, depth), path=grown(stack.path, 2 * levels, depth)
            )
            self.scratch = self.scratch._replace(gaps=np.empty(2 * (MOST_FITS + 2 * levels), np.uint32))
        self.stack = stack

    def share_with(self, other: "Workspace") -> bool:
        """Give it some of the waiting steps, if that leaves work here."""
        depth = int(self.status["depth"])
        deepest = self.stack.levels[depth]
        other._grow(depth + 2, deepest["list_top"], deepest["step_top"], used=0)
        if not share(self.stack, other.stack, self._events):
            return False
        if other._level["method"] == PLANES:
            self._give_planes(other)
        return True

    @property
    def _level(self) -> Row:
        return self.stack.levels[self.status["depth"]]

    def _give_planes(self, other: "Workspace") -> None:
        """A base is only read, so one large one serves all threads. Each has its own states."""
        stack, level = self.stack, other._level
        top = level["plane_top"]
        if level["type_rows"] < _WORTH_LENDING and not self.status["base_is_fixed"]:
            other.stack.words[:top] = stack.words[:top]
        else:
            self.status["base_is_fixed"] = True
            other._use_base_of(stack, len(stack.words), slice(level["state"], top))

    def _use_base_of(self, source: Stack, word_count: int, states: slice) -> None:
        """Take new words with a copy of those states. The part where the base would lie stays untouched."""
        words = aligned(word_count, np.uint64)
        words[states] = source.words[states]
        self.stack, self.status["base_is_fixed"] = self.stack._replace(words=words, base=source.base), True

    def release_base(self) -> None:
        """Once no level here needs a fixed base, take new words for the next. The last thread to do so frees it."""
        if self.status["base_is_fixed"] and (self.is_done or self._level["method"] != PLANES):
            words = aligned(self._word_count, np.uint64)
            self.stack = self.stack._replace(words=words, base=words)
            self.status["base_is_fixed"] = self.status["words_wanted"] = 0


def _empty_automata(is_weighted: bool) -> Automata:
    automata = Automata(
        slots=np.empty(_STATES, np.uint8),
        nexts=np.empty(_STATES, np.uint16),
        targets=aligned(_STATES * NARROW + SLACK, np.uint16),
        weights=np.zeros(_STATES * is_weighted, np.int64),
        target_weights=aligned(_STATES * NARROW * is_weighted, np.uint16),
        totals=aligned(_LEVELS * MOST_LANES, np.uint16),
        met=np.zeros(_LISTS_MET, MET),
    )
    automata.targets[:UNUSED_LANES] = automata.target_weights[:UNUSED_LANES] = 0
    return automata
