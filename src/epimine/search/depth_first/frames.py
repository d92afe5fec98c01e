"""The state of a depth-first search, as arrays that its kernels and its driver share."""

from typing import NamedTuple

from epimine.runtime.arrays import Flags, Ints, Longs

# A frame is a prefix that waits to be extended. Its list, and the types that may follow it, are spans of the arena.
# So is its base, if it has one: then its list is a state of `search.depth_first.planes`.
NODE, TYPE, SIZE, SUPPORT, MISSING = range(5)
LIST_BEGIN, LIST_END, NEXT_BEGIN, NEXT_END, BASE_BEGIN, BASE_END, ARENA_TOP = range(5, 12)
HAS_DEADLINES = 12  # in place of starts: see `extend.put_deadlines`
LOST = 13  # how much less support it has than its prefix
FRAME_FIELDS = 14
# A record is a frequent episode. It has the first five fields of a frame, but NODE is its prefix's.
RECORD_FIELDS = 5
ANY_TYPE = -1  # as NEXT_END
# The fields of `Stack.state`.
FRAMES, RECORDS, ARENA_WANTED, TIDY_ABOVE = range(4)


class Goal(NamedTuple):
    floor: int  # the first three are as in `Threshold`
    floor_size: int
    max_size: int
    repeats: bool
    required: Flags  # for each type, whether --include names it
    last_types: Longs  # the type of --ends-with, if there is one
    idle_threads: Longs  # one number, which other threads change at any time


class Stack(NamedTuple):
    """One thread's share of a search."""

    state: Longs
    frames: Longs
    arena: Longs
    path: Ints  # the types of the prefix in hand; each frame's own prefix is a prefix of it
    records: Longs
    steps: Longs  # rows (type, support, list begin, list end): the extensions of the prefix in hand
    tallies: Longs
    present: Ints
    hits: Longs
    times: Ints
    plane_rows: Ints
