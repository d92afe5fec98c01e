"""One thread's search, all in arrays, so that it can pause at any step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Flags, Ints, Longs

Records = NDArray[np.void]
Record = Any  # one of them
Labels = NDArray[np.uint16]  # the frequent types are numbered in the order of their texts

KEEP_ALL, KEEP_CLOSED, KEEP_MAXIMAL = range(3)


def _fields(*names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names], align=True)


SHORT_CUTS = ("tables", "projections", "implied", "pruned", "look_aheads", "scans")
STATUS = _fields(
    "depth",  # of the level whose extensions are being tried; -1 between first types
    "is_done",
    "is_shared",  # whether the first type uses the shared matrix
    "stride",  # the length of that matrix's rows
    "used_rows",  # how many rows of the thread's own matrix must be cleared
    "used_stride",
    "outside",  # the first rank that has no row
    "next_choice",  # of the listing under way; -1 if there is none
    "height",  # how many choices it has made
    "rows",  # written in this call
    "members",
    "work",  # done in this call
    "passed",  # frequent sets that were no answer
    *SHORT_CUTS,  # how often each was taken
)

# A set on the path. Its baskets are words[first_word:stop_word]. Its extensions, from the commonest, are
# extensions[first:tail]; those up to `stop` extend it too, but in another branch.
LEVEL = _fields("size", "support", "first_word", "stop_word", "first", "next", "tail", "stop", "implied")
WORD = _fields("place", "bits")  # of a bitset
EXTENSION = _fields("rank", "support")
CHOICE = _fields("label", "bit")  # a type that a listing may add, and its bit in the table
PICK = _fields("choice", "cell")  # a choice that a listing has made, and the cell of all so far


class SetGoal(NamedTuple):
    """A set needs a support of `floor`, and one more if it is larger than `floor_size`."""

    floor: int
    floor_size: int
    min_size: int
    max_size: int
    keep: int
    required: Labels  # the types that every set has, and that the baskets leave out
    next_task: Longs  # one number, which the threads share
    head: int  # the first task takes so many of the commonest types together, and each later task one first type


class SetStack(NamedTuple):
    status: Records
    levels: Records
    words: Records
    extensions: Records
    sets: Labels  # for each level and then each pick, a row of members
    picks: Records
    choices: Records  # first the implied types of the path
    cells: Longs
    keys: NDArray[np.uint16]  # scratch for tables
    terms: Records  # scratch for counting: the words of a bitset, cut by the planes
    shifts: Longs
    used: Ints  # the rows to clear
    totals: Longs  # scratch for scans, with three numbers for each rank


class Sets(NamedTuple):
    supports: Longs
    sizes: Ints
    members: Labels  # of each set in turn, rising

    @classmethod
    def with_room(cls, rows: int, members: int) -> "Sets":
        return cls(np.empty(rows, np.int64), np.empty(rows, np.int32), np.empty(members, np.uint16))

    @classmethod
    def joined(cls, pieces: list["Sets"]) -> "Sets":
        return cls._make(map(np.concatenate, zip(cls.with_room(0, 0), *pieces, strict=True)))

    def first(self, rows: int, members: int) -> "Sets":
        """A small part is copied, so that the rest of the room is freed."""
        part = Sets(self.supports[:rows], self.sizes[:rows], self.members[:members])
        return part if 2 * rows > len(self.sizes) else Sets.joined([part])

    def where(self, kept: Flags) -> "Sets":
        if kept.all():
            return self
        return Sets(self.supports[kept], self.sizes[kept], self.members[np.repeat(kept, self.sizes)])
