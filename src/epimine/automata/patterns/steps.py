"""What the events of one instant do to the nodes of patterns."""

from typing import Any

import numpy as np

from epimine.automata.advance import State, tally_match
from epimine.automata.layout import NONE, Records, claim, elapsed, slot_of
from epimine.automata.patterns.network import PatternWiring
from epimine.automata.patterns.timers import Waiting, add_timer, deadline_of
from epimine.counting.patterns.table import ENDLESS
from epimine.runtime.arrays import signed
from epimine.runtime.jit import helper, inline


@inline
def cell_for(state: State, group: int, key: int) -> np.int64:
    """The slot of a cell, which is made if it is not there."""
    slot = slot_of(state.cells, group, key)
    state.counters[0]["cells"] += claim(state.cells, slot, group, key)
    return slot


@inline
def _new_match(state: State, group: int, node: int, source: int, event: int) -> int:
    """A match that ends at the group's instant. It goes on from `source`, if any, by the leaf's match `event`."""
    made, now = state.counters[0]["matches"], state.groups[group]
    state.counters[0]["matches"] += 1
    match = state.matches[made]
    match["start"], match["start_time"], match["rank"] = now["instant"], now["last"], 1
    if source != NONE:
        earlier = state.matches[source]
        match["start"], match["start_time"], match["rank"] = earlier["start"], earlier["start_time"], earlier["rank"]
    match["end"], match["end_time"], match["group"], match["node"] = now["instant"], now["last"], group, node
    match["left"], match["right"], match["next"] = source, event, NONE
    match["is_minimal"] = match["is_queued"] = False
    return made


@inline
def _latest_now(state: State, group: int, node: int) -> int:
    """The node's match that ends at the group's instant, or NONE."""
    latest = state.cells[slot_of(state.cells, group, node)]["latest"]
    return signed(latest if latest != NONE and state.matches[latest]["end"] == state.groups[group]["instant"] else NONE)


@inline
def _latest_earlier(state: State, group: int, node: int) -> int:
    """The node's last match that ends before the group's instant, or NONE."""
    cell = state.cells[slot_of(state.cells, group, node)]
    is_now = cell["latest"] != NONE and state.matches[cell["latest"]]["end"] == state.groups[group]["instant"]
    return signed(cell["previous"] if is_now else cell["latest"])


@inline
def add_event(state: State, group: int, leaf: int, row: int) -> int:
    """The leaf's match for an event at the group's instant, or NONE if it repeats one."""
    if _latest_now(state, group, leaf) != NONE:
        return signed(NONE)
    made, cell = _new_match(state, group, leaf, NONE, NONE), state.cells[cell_for(state, group, leaf)]
    state.matches[made]["row"] = row
    cell["previous"], cell["latest"] = cell["latest"], made
    return made


@inline
def count_event(state: State, group: int, any_leaf: int) -> None:
    if add_event(state, group, any_leaf, 0) == NONE:
        state.matches[_latest_now(state, group, any_leaf)]["rank"] += 1


@inline
def enqueue(cell: Any, matches: Records, match: int) -> None:
    """A cell's queue runs from `previous` through `next` to `latest`."""
    if cell["previous"] == NONE:
        cell["previous"] = match
    else:
        matches[cell["latest"]]["next"] = match
    cell["latest"] = match


@inline
def _ripe(patterns: PatternWiring, state: State, group: int, node: int, reach: np.uint64) -> int:
    """The last match of a queued node whose wait is over, or NONE."""
    record, cell = patterns.nodes[node], state.cells[slot_of(state.cells, group, node)]
    wait = reach
    if not record["queues_heads"]:
        wait = min(patterns.table.links[record["link"] + 1]["least"] - np.uint64(1), reach)
    while cell["previous"] != NONE:
        first = state.matches[cell["previous"]]
        if elapsed(first["end_time"], state.groups[group]["last"]) <= wait:
            break
        cell["ripe"], cell["previous"] = cell["previous"], first["next"]
    return signed(cell["ripe"])


@helper
def fill_steps(
    patterns: PatternWiring, state: State, waiting: Waiting, reach: np.uint64, event: int, code: int
) -> None:
    """Try an event, which is a leaf's match, in every step that names its type."""
    group, time = signed(state.matches[event]["group"]), state.matches[event]["end_time"]
    for visit in range(patterns.starts[code], patterns.starts[code + 1]):
        node = signed(patterns.visits[visit])
        record = patterns.nodes[node]
        link, source = patterns.table.links[record["link"]], signed(NONE)
        if record["prefix"] != NONE:
            if patterns.nodes[record["prefix"]]["is_queued"]:
                source = _ripe(patterns, state, group, record["prefix"], reach)
            else:
                source = _latest_earlier(state, group, record["prefix"])
            if source == NONE or elapsed(state.matches[source]["start_time"], time) > reach:
                continue
            if elapsed(state.matches[source]["end_time"], time) > link["most"]:
                continue
        elif elapsed(patterns.table.first_time, time) < link["least"]:
            continue
        if record["is_remembered"] and _latest_now(state, group, node) != NONE:
            continue
        if not _has_its_events(patterns, state, group, record, link):
            continue
        if not _is_clear_before(patterns, state, group, link, source):
            continue

        made = _match_step(patterns, state, group, node, link, source, event)
        if record["is_remembered"]:
            _remember(patterns, state, group, node, made, reach)
        root = signed(record["root"])
        while root != NONE:
            if patterns.nodes[root]["has_deadline"]:
                length = patterns.table.links[patterns.nodes[root]["link"]]["most"]
                add_timer(waiting, deadline_of(time, length), made, root)
            else:
                complete(patterns, state, reach, root, made)
            root = signed(patterns.nodes[root]["root"])


@inline
def _remember(patterns: PatternWiring, state: State, group: int, node: int, match: int, reach: np.uint64) -> None:
    record, cell = patterns.nodes[node], state.cells[cell_for(state, group, node)]
    if record["prefix"] == NONE and cell["latest"] != NONE:
        state.matches[match]["rank"] = state.matches[cell["latest"]]["rank"] + 1
    if record["is_queued"]:
        _ripe(patterns, state, group, node, reach)  # so that the queue stays short if the next step never comes
        enqueue(cell, state.matches, match)
    else:
        cell["previous"], cell["latest"] = cell["latest"], match


@inline
def _has_its_events(patterns: PatternWiring, state: State, group: int, record: Any, link: Any) -> bool:
    """Whether the instant has all the types that the step needs and, beside `!*`, no others."""
    if not link["needs_all"] and not record["is_alone"]:
        return True
    present = 0
    for index in range(link["first_type"], link["stop_type"]):
        present += _latest_now(state, group, patterns.table.types[index]) != NONE
    if link["needs_all"] and present < link["stop_type"] - link["first_type"]:
        return False
    return not record["is_alone"] or state.matches[_latest_now(state, group, patterns.any_leaf)]["rank"] == present


@inline
def _match_step(
    patterns: PatternWiring, state: State, group: int, node: int, link: Any, source: int, event: int
) -> int:
    """A step of simultaneous types takes a match for each of them, so that every match has one event."""
    if not link["needs_all"]:
        return _new_match(state, group, node, source, event)
    for index in range(link["first_type"], link["stop_type"]):
        source = _new_match(state, group, node, source, _latest_now(state, group, patterns.table.types[index]))
    return signed(source)


@inline
def _is_clear_before(patterns: PatternWiring, state: State, group: int, link: Any, source: int) -> bool:
    """Whether nothing forbidden lies between the group's instant and `source`, or else in the link's look back."""
    for index in range(link["first_absence"] - link["all_absent"], link["stop_absence"]):
        leaf, is_named_before, is_named_after = _absence(patterns, link, index)
        if not is_named_after and _latest_now(state, group, leaf) != NONE:
            return False
        latest = _latest_earlier(state, group, leaf)
        if latest == NONE:
            continue
        if source == NONE:
            if elapsed(state.matches[latest]["end_time"], state.groups[group]["last"]) <= link["most"]:
                return False
        elif state.matches[latest]["end"] >= state.matches[source]["end"] + is_named_before:
            return False
    return True


@inline
def _absence(patterns: PatternWiring, link: Any, index: int) -> tuple[int, bool, bool]:
    """The index before a link's first stands for `!*`. `is_alone` has judged the ticks of the steps beside it."""
    if index < link["first_absence"]:
        return patterns.any_leaf, True, True
    absence = patterns.table.absences[index]
    return signed(absence["type"]), absence["is_named_before"], absence["is_named_after"]


@inline
def is_clear_after(patterns: PatternWiring, state: State, timer: Any) -> bool:
    """Whether nothing forbidden has followed a timer's match. At most one event may have come since its deadline."""
    match, link = state.matches[timer["match"]], patterns.table.links[patterns.nodes[timer["root"]]["link"]]
    deadline = deadline_of(match["end_time"], link["most"])
    for index in range(link["first_absence"] - link["all_absent"], link["stop_absence"]):
        leaf, is_named_before, _ = _absence(patterns, link, index)
        cell = state.cells[slot_of(state.cells, match["group"], leaf)]
        latest = cell["latest"]
        if latest != NONE and state.matches[latest]["end_time"] > deadline:
            latest = cell["previous"]
        if latest != NONE and state.matches[latest]["end"] >= match["end"] + is_named_before:
            return False
    return True


@helper
def complete(patterns: PatternWiring, state: State, reach: np.uint64, root: int, last_step: int) -> None:
    """Tally a certain occurrence, if it is minimal. Its match then ends at its deadline, which is its alert's time."""
    matches, step, record = state.matches, state.matches[last_step], patterns.nodes[root]
    group = signed(step["group"])
    cell = state.cells[cell_for(state, group, root)]
    before = signed(cell["latest"])
    if before != NONE and matches[before]["start"] >= step["start"]:
        return
    cell["latest"] = _new_match(state, group, root, last_step, NONE)
    match = matches[cell["latest"]]
    match["end"], match["end_time"], match["is_minimal"] = step["end"], step["end_time"], True
    if before != NONE and elapsed(matches[before]["start_time"], step["end_time"]) > reach:
        before = signed(NONE)
    tally_match(state.tallies[root], cell, matches, before)
    if before == NONE and record["heads"] != NONE:
        before = _ripe(patterns, state, group, record["heads"], reach)
    state.tallies[root]["head"] += step["rank"] - (0 if before == NONE else matches[before]["rank"])
    length = patterns.table.links[record["link"]]["most"]
    if record["has_deadline"] and length != np.uint64(ENDLESS):
        match["end_time"] = deadline_of(step["end_time"], length)
