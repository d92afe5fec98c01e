"""The state of the search, as arrays that its kernels and its driver share.

An *occurrence* of a prefix is a start and an end. The end is the first position that the next step may take, so the
events that can follow are those from the end up to the start's reach: its *remainder*. In a list of occurrences the
starts rise and the ends never fall. Under `head` a list has every start, and otherwise only minimal occurrences.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Bytes, Flags, Longs, Positions

Words = NDArray[np.uint64]
Shorts = NDArray[np.uint16]
Records = NDArray[Any]  # of one of the record types below
Row = Any  # one of `Records`


class Projection(NamedTuple):
    """The whole log, or the part of it that a prefix can still use, with rows if its types are few.

    A thread keeps its projections one after another in the same arrays. There each begins with a position for each
    start, which needs only `reach`, `clock` and `origin`.
    """

    codes: Positions  # the types, which a projection numbers anew from 1
    follows: Positions  # for each event, the first position that the next step may take; empty if that is the next
    reach: Positions  # for each start, the first position beyond its window
    clock: Longs  # under `windows`: the time, with groups and long lulls one window apart. It has an end marker.
    origin: Positions  # the position in the log, where the measure or --keep needs it
    stops: Positions  # by origin: the end of an event's instant under `disjoint`, and of its group under `groups`
    closes: Positions  # under --max-gap, which has no projections: for each event, the first position too long after
    distances: Bytes  # see `rows`
    delays: Bytes


def _fields(*names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names], align=True)


# A level is a prefix on the path, with the steps that may extend it. Level 0 is the empty prefix.
LEVEL = _fields(
    "method",  # how a step gets its list
    "begin",  # of its own list
    "end",
    "next_step",
    "last_step",
    "next_probe",  # the next step to test for being needed and yet too rare; 0 if none is tested
    "moved_from",  # where its heaviest step was before it was put last
    "moved_to",  # 0 if none was moved
    "missing",  # how many types of --include it lacks
    "is_projected",  # whether its positions are those of the thread's own arrays
    "types",  # how many codes its events can have
    "type_table",  # where `steps` has the type of each lane, and in a projection of each code less one
    "overlaps",  # under HITS, whether a hit may serve more starts than its owner
    "lanes",  # a bit for each lane that may still follow; 0 if it has neither rows nor planes
    "rows",  # position p's row begins at rows + p * width
    "width",
    "has_far",  # whether a remainder may be too long for a row
    "base",  # see `planes`
    "state",
    "blocks",
    "type_rows",
    "row_words",
    "first_plane",
    "weighting",
    "earlier_support",  # of the last step that was extended; see `choosing`
    "earlier_in_planes",  # and the status's `in_planes` before that
    "states",  # see `automata`
    "unit_bits",
    "waiting",
    "list_top",  # how much of the thread's arrays it and the levels before use
    "step_top",
    "event_top",
    "row_top",
    "plane_top",
    "table_top",
)
# Under PACKED_ROWS and PLANES, a step's bound is its support.
BY_TYPE, JOINED, HITS, ROWS, PACKED_ROWS, PLANES, AUTOMATA = range(7)
# A step's bound is no less than its support. It has a span of hits or of `by_type`, or else a lane and a span whose
# length says how heavy it is.
STEP = _fields("code", "bound", "lane", "begin", "end")
# Frequent episodes, in dictionary order: each one's prefix is the last before it that is one smaller.
RECORD = np.dtype([("support", np.int64), ("code", np.int32), ("size", np.int32)], align=True)
STATUS = _fields(
    "depth",
    "records",  # this and the next since the records were last taken
    "work",
    "shares_from",  # see `should_pause`
    "lists_wanted",
    "steps_wanted",
    "words_wanted",
    "base_is_fixed",  # whether other threads read it, or it lies outside the stack's words. No other can then be built.
    "absorbed",
    "visit",
    "in_planes",
)
# A list of states whose extensions were recorded, and its prefix's record. It holds for one visit to `subtrees`.
MET = _fields("visit", "digest", "begin", "end", "record")


class Setting(NamedTuple):
    """How the search counts. It holds no arrays, since a call copies every field of its tuples."""

    measure: int
    window: int
    has_min_gap: bool
    has_max_gap: bool
    counts_starts: bool  # whether a support is its list's length: under `head`, or if windows take in whole groups
    coarseness: int  # under `windows`, bounds count time in units of 2**coarseness ticks
    adds_starts: bool  # whether each start adds to a support on its own, and nothing else needs the lists
    allows_ticks: bool  # as planes: under `windows`, if it is short enough and no tick has several instants
    min_size: int
    repeats: bool
    last_type: int  # that of --ends-with, or -1
    prunes_absorbed: bool
    absorbs_in_front: bool


class Types(NamedTuple):
    by_type: Positions  # as in `Timeline`
    required: Flags  # for each type, whether --include names it
    lane_of: Bytes  # for each type, its lane in the rows of the whole log, or NO_LANE
    followers: Records  # a step for each type that may follow another


MOST_LANES = 64  # of planes and automata, with a bit for each in one word
NO_LANE = 255
MIXER = 0x1E3779B97F4A7C15  # for hashes: any odd number with well-spread bits
UNBOUNDED = 2**63 - 1
NOWHERE = 2**32 - 1  # as a position
SLACK = 64  # at the end of an array or a list, for vectors that pass it
PROJECTED_ONE_IN = 4  # of a long log's events, at most, fit one thread's projections


class Goal(NamedTuple):
    floor: int  # the first three are as in `Threshold`
    floor_size: int
    max_size: int
    enough: int  # records for one piece
    long_list: int  # one that is worth dropping early
    idle_threads: Longs  # one number, which other threads change at any time


class Automata(NamedTuple):
    """The rows of the one prefix on a thread's path that has automata. See `automata`."""

    slots: Bytes  # for each state, one more than the lane of the event that comes next,
    nexts: Shorts  # and the state after that event's instant
    targets: Shorts
    weights: Longs  # this and the next only under `windows`
    target_weights: Shorts
    totals: Shorts  # without weights, for each level of a visit to `subtrees`, what `step_total` reads
    met: Records  # by some bits of their digests


class Stack(NamedTuple):
    """One thread's share of a search."""

    status: Records  # one row
    levels: Records
    path: Positions  # the types of the prefix in hand
    steps: Records
    starts: Positions  # the lists, and the hits
    ends: Positions
    masks: Positions  # under ROWS, for each occurrence, a bit for each lane that may follow it
    own: Projection
    words: Words  # the planes: a base, and then a state for each level
    base: Words  # the same array, unless the base was borrowed or the states outgrew it
    automata: Automata
    tables: Positions  # see `joining`
    methods: Longs  # how many records each has given
    records: Records
    answers: Flags  # for each record, whether it meets the constraints


class Scratch(NamedTuple):
    """What one thread needs while it extends one prefix."""

    offsets: Positions  # for each occurrence, where its events begin in the next four arrays
    codes: Positions  # for each event of the remainders, its type,
    marks: Positions  # its weight and later its type's slot,
    owners: Positions  # its occurrence,
    positions: Positions
    ranks: Positions  # and how many events before it were kept
    weights: Positions  # for each occurrence
    chosen: Positions  # a bit for each of those events that is kept
    tallies: Words  # for each code; zero between uses
    slots: Positions  # for each code, one more than its place in `kept`; zero between uses
    kept: Positions  # the codes that may be frequent after the prefix
    totals: Positions  # for each lane or slot
    gaps: Positions  # for `is_absorbed`


class Piece(NamedTuple):
    """Records that follow each other in dictionary order."""

    prefix: Positions  # of the first
    records: Records
    answers: Flags


class Extent(NamedTuple):
    """Of all the records of a search."""

    highest: int  # support
    largest: int  # size
    is_used: Flags  # for each type
    room: int = 0  # bytes that are known to fit in memory
