"""The kernels that drop the cells and matches which no later event can use."""

from typing import NamedTuple

import numpy as np

from epimine.automata.advance import State
from epimine.automata.layout import NONE, Records, elapsed
from epimine.runtime.arrays import Flags, Ints
from epimine.runtime.jit import kernel


class Lifetimes(NamedTuple):
    """In ticks, after the time of a cell's match or of its memo."""

    of_matches: np.uint64
    of_memos: np.uint64
    keeps_counted: bool  # a group that has been counted must never be counted again


@kernel
def find_live(state: State, lifetimes: Lifetimes, emptied: Flags, live: Records, needed: Flags) -> int:
    """Copy the cells that are still of use to `live`, and return their number. Mark their matches and the queued."""
    for index in range(len(needed)):
        needed[index] = state.matches[index]["is_queued"] and not emptied[state.matches[index]["group"]]
    used = count = 0
    for cell in state.cells:  # without a branch, since free slots lie at random
        live[used] = cell
        used += cell["group"] != NONE
    for cell in live[:used]:
        group, is_memo = state.groups[cell["group"]], not 0 <= cell["key"] < len(state.tallies)
        is_live = not emptied[cell["group"]] and (is_memo or cell["latest"] != NONE)
        if is_live and group["instant"] != NONE:
            time = cell["stamp"] if is_memo else state.matches[cell["latest"]]["end_time"]
            age = elapsed(time, max(time, group["last"]))  # a memo may be of an event that is yet to be fed
            is_live = age <= (lifetimes.of_memos if is_memo else lifetimes.of_matches)
        if not is_live:
            if is_memo or not lifetimes.keeps_counted or cell["stamp"] == NONE:
                continue
            cell["latest"] = cell["previous"] = cell["ripe"] = NONE
        for match in (cell["latest"], cell["previous"], cell["ripe"]):
            if match != NONE:
                needed[match] = True
        live[count] = cell
        count += 1
    return count


@kernel
def compact(matches: Records, cells: Records, needed: Flags, with_parts: bool, places: Ints) -> int:
    """Move the needed matches to the front, mend the links to them, and return their number.

    `places` gets the new place of each match. It is longer by one, for NONE, and must be filled with NONE.
    """
    for index in range(len(needed) - 1 if with_parts else -1, -1, -1):
        if needed[index]:
            for part in (matches[index]["left"], matches[index]["right"]):
                if part != NONE:
                    needed[part] = True
    count = 0
    for index in range(len(needed)):
        if needed[index]:
            places[index], matches[count] = count, matches[index]
            count += 1
    for match in matches[:count]:
        match["left"], match["right"] = places[match["left"]], places[match["right"]]
        match["next"] = places[match["next"]]
    for cell in cells:
        cell["latest"], cell["previous"] = places[cell["latest"]], places[cell["previous"]]
        cell["ripe"] = places[cell["ripe"]]
    return count
