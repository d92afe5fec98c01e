"""The kernel that moves the machines on, event by event.

No event waits for the rest of its tick. A later event of the same instant may improve a parallel node's start; the
tallies allow for that, and a step never reads a match that ended at its own instant.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.automata.layout import BOTH, NONE, STEP, Records, claim, elapsed, slot_of
from epimine.runtime.jit import inline, kernel

_VISITS_PER_CALL = 2_000_000


class EncodedEvents(NamedTuple):
    times: NDArray[np.int64]
    types: NDArray[np.int32]  # NONE, or a code past the network's, for a type in no episode
    groups: NDArray[np.int32]
    rows: NDArray[np.int64]
    behind: NDArray[np.uint64]  # set, for an event skipped because its group was already later, to by how much


class Wiring(NamedTuple):
    nodes: Records
    starts: NDArray[np.int64]
    visits: NDArray[np.int32]
    settings: Records  # one row


class State(NamedTuple):
    groups: Records
    cells: Records
    matches: Records
    tallies: Records  # one for each node
    counters: Records  # one row


@kernel
def advance(wiring: Wiring, state: State, events: EncodedEvents, begin: int, room: int) -> int:
    """Take events from `begin` on, and return the first not taken: it stops soon, or with under `room` places free."""
    nodes, starts, visits, settings = wiring.nodes, wiring.starts, wiring.visits, wiring.settings[0]
    groups, cells, matches, counters = state.groups, state.cells, state.matches, state.counters[0]
    work = 0
    for i in range(begin, len(events.times)):
        is_full = counters["matches"] + room > len(matches) or 2 * (counters["cells"] + room) > len(cells)
        if is_full or work > _VISITS_PER_CALL:
            return i
        time, code, number = events.times[i], events.types[i], events.groups[i]
        if not enter(wiring, state, events, i) or not 0 <= code < len(starts) - 1:
            continue

        group = groups[number]
        work += starts[code + 1] - starts[code]
        now = group["instant"]
        for visit in range(starts[code], starts[code + 1]):
            key = visits[visit]
            node = nodes[key]
            left, right, source = _parts(node, cells, matches, settings, number, now, time)
            start, start_time, rank = now, time, 0
            if source != NONE:
                start, start_time, rank = (
                    matches[source]["start"],
                    matches[source]["start_time"],
                    matches[source]["rank"],
                )
            elif node["left"] != NONE:
                continue
            if elapsed(start_time, time) > settings["reach"]:
                continue

            slot = slot_of(cells, number, key)
            cell = cells[slot]
            before = cell["latest"]
            is_later = before == NONE or start > matches[before]["start"]
            is_new_end = before == NONE or matches[before]["end"] != now
            if not is_later and not (is_new_end and node["keeps_every_end"]):
                continue
            if node["first"] == key:
                rank = 1 if before == NONE else matches[before]["rank"] + 1

            made = counters["matches"]
            counters["matches"] += 1
            match = matches[made]
            match["start"], match["start_time"], match["end"], match["end_time"] = start, start_time, now, time
            match["group"], match["node"], match["rank"], match["row"] = number, key, rank, events.rows[i]
            match["left"], match["right"], match["next"] = left, right, NONE
            match["is_minimal"], match["is_queued"] = is_later and is_new_end, node["is_delayed"]
            counters["cells"] += claim(cells, slot, number, key)
            cell["latest"] = made
            if is_new_end:
                cell["previous"] = before
            if node["is_delayed"]:
                _enqueue(group, matches, made)
            if is_later and node["is_episode"]:
                if before != NONE and elapsed(matches[before]["start_time"], time) > settings["reach"]:
                    before = NONE
                tally_match(state.tallies[key], cell, matches, before)
                if settings["counts_heads"]:
                    counted = before if before != NONE else cells[slot_of(cells, number, node["first"])]["ripe"]
                    state.tallies[key]["head"] += rank - (0 if counted == NONE else matches[counted]["rank"])
    return len(events.times)


@inline
def enter(wiring: Wiring, state: State, events: EncodedEvents, i: int) -> bool:
    """Move an event's group on to its instant. It is false if the event is late, or repeats one of that instant."""
    time, code, number = events.times[i], events.types[i], events.groups[i]
    group, counters, settings = state.groups[number], state.counters[0], wiring.settings[0]
    if group["instant"] == NONE:
        group["first"] = time
    elif time < group["last"]:
        events.behind[i] = elapsed(time, group["last"])
        return False
    if group["instant"] == NONE or time > group["last"] or not settings["merges_ties"]:
        group["instant"], group["last"], group["first_type"] = counters["instants"], time, code
        counters["instants"] += 1
        _ripen(group, state.cells, state.matches, settings["delay"])
    elif code == group["first_type"] or code == NONE or _is_repeat(state.cells, counters, number, code, time):
        return False
    counters["events"] += 1
    return True


@inline
def _parts(node: Any, cells: Records, matches: Records, settings: Any, group: int, now: int, time: int) -> Any:
    """The matches of a node's parts that make it occur now, and the one of them that gives the start, or NONE."""
    left = right = source = np.int64(NONE)
    if node["left"] != NONE:
        cell = cells[slot_of(cells, group, node["left"])]
        left = cell["latest"]
        if left != NONE and node["kind"] == STEP:
            if settings["has_min_gap"]:
                left = cell["ripe"]
            elif matches[left]["end"] == now:
                left = cell["previous"]
            if left != NONE and elapsed(matches[left]["end_time"], time) <= settings["max_gap"]:
                source = left
        elif left != NONE:
            right = cells[slot_of(cells, group, node["right"])]["latest"]
            if right != NONE and (node["kind"] == BOTH or matches[left]["end"] == matches[right]["end"] == now):
                source = left if matches[left]["start"] <= matches[right]["start"] else right
    return left, right, source


@inline
def tally_match(tally: Any, cell: Any, matches: Records, before: int) -> None:
    """Count the cell's latest match. `before` is the one before it, if the window still holds that one too."""
    match = matches[cell["latest"]]
    tally["minimal"] += match["is_minimal"]
    tally["groups"] += cell["stamp"] == NONE
    if match["start"] > cell["stamp"]:
        tally["disjoint"] += 1
        cell["stamp"] = match["end"]
    low = tally["ticks_low"]
    if before == NONE:
        tally["whole_windows"] += 1
        tally["ticks_low"] = low - elapsed(match["start_time"], match["end_time"])
        tally["ticks_high"] -= tally["ticks_low"] > low
    else:
        tally["ticks_low"] = low + elapsed(matches[before]["start_time"], match["start_time"])
        tally["ticks_high"] += tally["ticks_low"] < low


@inline
def _is_repeat(cells: Records, counters: Any, group: int, code: int, time: int) -> bool:
    slot = slot_of(cells, group, -1 - code)
    is_new = claim(cells, slot, group, -1 - code)
    counters["cells"] += is_new
    is_repeat = not is_new and cells[slot]["stamp"] == time
    cells[slot]["stamp"] = time
    return is_repeat


@inline
def _enqueue(group: Any, matches: Records, match: int) -> None:
    if group["queue_head"] == NONE:
        group["queue_head"] = match
    else:
        matches[group["queue_tail"]]["next"] = match
    group["queue_tail"] = match


@inline
def _ripen(group: Any, cells: Records, matches: Records, delay: np.uint64) -> None:
    """Release the matches that a least gap now allows or, when heads are counted, that have left the window."""
    while group["queue_head"] != NONE and elapsed(matches[group["queue_head"]]["end_time"], group["last"]) > delay:
        match = matches[group["queue_head"]]
        cells[slot_of(cells, match["group"], match["node"])]["ripe"] = group["queue_head"]
        match["is_queued"] = False
        group["queue_head"] = match["next"]
