"""The stacks of the search: making them, growing them, and sharing their steps between threads."""

import numpy as np

from epimine.runtime.arrays import Flags, grown
from epimine.runtime.memory import require_memory
from epimine.search.serial.absorbed import MOST_FITS
from epimine.search.serial.automata import ROW_LANES
from epimine.search.serial.lists import copy_followed
from epimine.search.serial.rows import LANES, MOST_PACKED
from epimine.search.serial.state import (
    AUTOMATA,
    JOINED,
    LEVEL,
    MET,
    MOST_LANES,
    PACKED_ROWS,
    RECORD,
    ROWS,
    SLACK,
    STATUS,
    STEP,
    Automata,
    Projection,
    Records,
    Scratch,
    Stack,
)

# A thread's projections may always take this much. A prefix whose projection would not fit goes without.
_FREE_EVENTS, _FREE_ROW_BYTES, _FREE_WORDS = 2**19, 2**23, 2**20
_MOST_RECORDS_AHEAD = 2**20
_STATES = 2**14  # in all tables of automata together, which then stay in the processor's cache
_LISTS_MET, _ENTRIES_MET = 2**10, 2**17  # of states, that are kept to be compared with later ones
_MOST_TABLES = 4
_LEVELS = 64  # at first
_CACHE_LINE = 64  # bytes


class Workspace:
    """One thread's arrays. They are as long as they could need to be, and what stays untouched is free."""

    def __init__(self, whole: Projection, types: int) -> None:
        events = len(whole.reach)
        flat = max(events, min(2 * events, _FREE_EVENTS)) + SLACK
        own_events = min(6 * events + SLACK, max(_FREE_EVENTS, events // 4), MOST_PACKED - 1)
        row_bytes = min(4 * LANES * (events + 2), max(_FREE_ROW_BYTES, 8 * events))

        def positions(length: int) -> np.ndarray:
            return np.empty(length, np.uint32)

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
        self.stack = Stack(
            status=np.zeros(1, STATUS),
            levels=np.zeros(_LEVELS, LEVEL),
            path=positions(_LEVELS),
            steps=np.empty(4 * (types + 2 * SLACK) + _LEVELS * MOST_LANES, STEP),
            starts=positions(lists),
            ends=positions(lists),
            masks=positions(lists),
            own=own,
            words=aligned(min(256 * events, max(_FREE_WORDS, events)), np.uint64),
            automata=_empty_automata(is_weighted=len(whole.clock) > 0),
            tables=positions(_MOST_TABLES * (events + 1) if events > own_events else 0),
            methods=np.zeros(AUTOMATA + 1, np.int64),
            records=np.empty(0, RECORD),
            answers=np.empty(0, np.bool_),
        )
        self._recorded, self._table_length = 0, events + 1
        self.scratch = Scratch(
            offsets=positions(events + 1),
            codes=positions(flat),
            marks=positions(flat),
            owners=positions(flat),
            positions=positions(flat),
            ranks=positions(flat),
            weights=positions(events + 1),
            chosen=positions(flat // 32 + 1),
            tallies=np.zeros(types + SLACK, np.uint64),
            slots=np.zeros(types + 1, np.uint32),
            kept=positions(types + SLACK),
            totals=positions(types + LANES),
            gaps=positions(2 * (MOST_FITS + _LEVELS)),
        )

    @property
    def is_done(self) -> bool:
        return bool(self.stack.status["depth"][0] < 0)

    def take_records(self) -> tuple[Records, Flags]:
        """Those of the last call, and which are answers. The next call writes on after them, so they need no copy."""
        stack, count = self.stack, self.stack.status["records"][0]
        self.stack = stack._replace(records=stack.records[count:], answers=stack.answers[count:])
        self._recorded += count
        return stack.records[:count], stack.answers[:count]

    def make_room(self, records: int) -> None:
        """For so many records, and in whatever made the kernel pause."""
        if len(self.stack.records) < records:
            length = 2 * records + min(4 * self._recorded, _MOST_RECORDS_AHEAD)
            self.stack = self.stack._replace(records=np.empty(length, RECORD), answers=np.empty(length, np.bool_))
        depth, lists, steps = self.stack.status[["depth", "lists_wanted", "steps_wanted"]].item()
        self._grow(depth + 2, lists, steps, used=self.stack.levels[max(depth, 0)]["list_top"])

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
        """Give away about half of the shortest prefix's waiting steps, if that leaves some work here.

        A step that was put last for its weight stays, so that only one thread needs room for the longest lists.
        """
        levels = self.stack.levels[: self.stack.status["depth"][0] + 1]
        waiting = levels["last_step"] - levels["next_step"]
        staying = levels["moved_to"] == levels["last_step"] - 1
        can_give = waiting > staying
        if waiting.sum() < 2 or not can_give.any():
            return False
        depth = int(can_give.argmax())
        level = levels[depth]
        first, stop = level["next_step"], level["last_step"] - staying[depth]
        steps = self.stack.steps[first : level["last_step"]]
        weights = steps["end"] - steps["begin"]
        kept = weights[: stop - first].cumsum() + weights[stop - first :].sum()
        # The step in hand is taken to be half done, so that a few light ones after a heavy one go all at once.
        begun, has_weight = self.stack.steps[first - 1], level["method"] != AUTOMATA and waiting[depth + 1 :].any()
        in_hand = (begun["end"] - begun["begin"]) // 2 if has_weight else 0
        keeps_one = not (staying[depth] or in_hand)
        cut = min(first + kept.searchsorted((kept[-1] - in_hand) // 2) + keeps_one, stop - 1)

        self._copy_to(other, depth, steps[cut - first : stop - first])
        theirs = other.stack.levels
        theirs["next_step"][:depth] = theirs["last_step"][:depth]
        theirs[depth]["next_step"], theirs[depth]["last_step"], level["last_step"] = cut, stop, cut
        if staying[depth]:
            steps[cut - first], level["moved_to"], level["last_step"] = steps[-1], cut, cut + 1
        return True

    def _copy_to(self, other: "Workspace", depth: int, steps: Records) -> None:
        """All that these steps of one level need."""
        ours, level = self.stack, self.stack.levels[depth]
        other._grow(depth + 2, int(level["list_top"]), int(level["step_top"]), used=0)
        theirs = other.stack
        theirs.status["depth"], theirs.status["in_planes"] = depth, ours.status["in_planes"]
        _copy(ours, theirs, ("levels", "path"), depth + 1)
        _copy(ours, theirs, ("steps",), level["step_top"])
        _copy(ours, theirs, ("words",), level["plane_top"])
        if level["method"] in (ROWS, PACKED_ROWS):
            source, target = ((stack.starts, stack.ends, stack.masks) for stack in (ours, theirs))
            lanes = (1 << steps["lane"]).sum()
            theirs.levels[depth]["end"] = copy_followed(source, target, level["begin"], level["end"], lanes)
            theirs.levels[depth]["next_probe"] = 0  # the other steps would seem too rare
        else:
            _copy(ours, theirs, ("starts", "ends", "masks"), level["list_top"], level["begin"])
        if level["method"] == JOINED:
            _copy(ours, theirs, ("tables",), level["table_top"], level["table_top"] - self._table_length)
        if level["method"] == AUTOMATA:
            entries = (level["width"] + ROW_LANES - 1 & -ROW_LANES) * level["states"]
            _copy(ours.automata, theirs.automata, ("targets", "target_weights"), entries)
            _copy(ours.automata, theirs.automata, ("weights",), level["states"])
        _copy(ours.own, theirs.own, ("codes", "follows", "reach", "clock", "origin"), level["event_top"])
        _copy(ours.own, theirs.own, ("distances", "delays"), level["row_top"])


def _empty_automata(is_weighted: bool) -> Automata:
    return Automata(
        slots=np.empty(_STATES, np.uint8),
        nexts=np.empty(_STATES, np.uint16),
        targets=aligned(_STATES * ROW_LANES, np.uint16),
        weights=np.zeros(_STATES * is_weighted, np.int64),
        target_weights=aligned(_STATES * ROW_LANES * is_weighted, np.uint16),
        met=np.zeros(_LISTS_MET, MET),
    )


def _copy(source: tuple, target: tuple, names: tuple[str, ...], stop: int, first: int = 0) -> None:
    for name in names:
        getattr(target, name)[first:stop] = getattr(source, name)[first:stop]


def aligned(length: int, dtype: type) -> np.ndarray:
    """An array that begins a cache line, so that no row or block of a plane straddles two."""
    memory = np.empty(length * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][: len(memory) - _CACHE_LINE].view(dtype)
