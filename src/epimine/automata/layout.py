"""The plain arrays in which the machines live, and the hash table that finds a group's state."""

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import aligned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel

Records = NDArray[np.void]

NONE = -1
STEP, BOTH, TOGETHER = 0, 1, 2
PATTERN = 3  # the kind of a node that `automata.patterns` moves on
EVENTS_AHEAD = 4  # whose cells are prefetched
_MIXER = 0x2545F4914F6CDD1D


def _struct(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


NODE = _struct(
    kind="i4",  # STEP: an event after the prefix `left`, if any. BOTH, TOGETHER: a parallel or simultaneous pair
    left="i4",
    right="i4",
    first="i4",  # the node of its first step
    is_episode="?",  # whether its occurrences are tallied
    keeps_every_end="?",  # even of occurrences that are not minimal
    is_delayed="?",  # whether its matches pass through their group's queue
)

# An occurrence of a node, with the latest start that its end allows. Instants are numbered as they arrive.
MATCH = _struct(
    start="i8",
    start_time="i8",
    end="i8",
    end_time="i8",
    rank="i8",  # how many times the first step had occurred at `start`
    row="i8",
    group="i4",
    node="i4",
    left="i4",  # the matches of the node's parts: always earlier in the pool
    right="i4",
    next="i4",  # in the group's queue
    is_queued="?",
    is_minimal="?",  # true of one match for each minimal occurrence
)

# What a group remembers under a key. Keys past the nodes, and negative ones, are memos: just a time in `stamp`.
CELL = _struct(
    stamp="i8",  # for an episode, the end of the last disjoint occurrence
    group="i4",  # NONE in a free slot
    key="i4",
    latest="i4",
    previous="i4",  # the latest match that ended before `latest` did
    ripe="i4",  # the latest match to have left the queue
)

GROUP = _struct(first="i8", last="i8", instant="i8", first_type="i4", queue_head="i4", queue_tail="i4")

# The windows that hold an episode number whole_windows * window + ticks, so the window may be of any length.
TALLY = _struct(
    minimal="i8", disjoint="i8", head="i8", groups="i8", whole_windows="i8", ticks_high="i8", ticks_low="u8"
)

# Lengths are inclusive and unsigned, since two times can lie further apart than a signed number holds.
SETTINGS = _struct(
    reach="u8",  # the longest occurrence
    max_gap="u8",
    delay="u8",  # how long a match stays in the queue
    has_min_gap="?",
    counts_heads="?",
    merges_ties="?",
)

COUNTERS = _struct(instants="i8", events="i8", matches="i8", cells="i8")


@inline
def elapsed(earlier: int, later: int) -> np.uint64:
    return np.uint64(later) - np.uint64(earlier)


@inline
def _first_slot(cells: Records, group: int, key: int) -> np.int64:
    """A group's cells tend to be neighbours."""
    return ((np.int64(group) * _MIXER >> 32) + key) & len(cells) - 1


@inline
def prefetch_cell(cells: Records, group: int, key: int) -> None:
    prefetch(cells, _first_slot(cells, group, key))


@inline
def slot_of(cells: Records, group: int, key: int) -> np.int64:
    """Where the cell is, or the free slot where it belongs."""
    slot = _first_slot(cells, group, key)
    while cells[slot]["group"] != NONE and (cells[slot]["group"] != group or cells[slot]["key"] != key):
        slot = (slot + (((np.int64(group) * _MIXER >> 11) + np.int64(key) * 0x9E3779B2) | 1)) & len(cells) - 1
    return slot


@inline
def claim(cells: Records, slot: np.int64, group: int, key: int) -> bool:
    """Make `slot` the group's cell for `key`, and say whether it was free."""
    was_free = cells[slot]["group"] == NONE
    cells[slot]["group"] = group
    cells[slot]["key"] = key
    return was_free


def table_of(live: Records, room: int, old: Records) -> Records:
    """A hash table of the cells, which stays at most half full when `room` more are added.

    It overwrites the `old` table if that has about the right size, since new memory is slow to touch.
    """
    slots = 1 << (2 * (len(live) + room)).bit_length()
    cells = old if len(old) in (slots, 2 * slots) else aligned(slots, CELL)
    cells.view(np.uint8).fill(0xFF)  # every field is NONE
    _place(live, cells)
    return cells


@kernel
def _place(live: Records, cells: Records) -> None:
    for i in range(len(live)):
        cells[slot_of(cells, live[i]["group"], live[i]["key"])] = live[i]
