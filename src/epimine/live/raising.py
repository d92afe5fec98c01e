"""The kernels that turn the machines' matches into alerts, and name the events behind each."""

from typing import NamedTuple

import numpy as np

from epimine.alerts.incidents import NEVER, may_alert
from epimine.automata.advance import State
from epimine.automata.layout import NONE, PATTERN, STEP, Records, claim, slot_of
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.jit import inline, kernel

ALERT = np.dtype([("match", "i4"), ("rule", "i4")])
ALERT_EVENT = np.dtype([("alert", "i4"), ("step", "i4")])  # `step` is the match of the step that the event fills


class Rulebook(NamedTuple):
    """A key is that of the memo in which a group keeps the time of a target's last event or a rule's last alert."""

    first_rule: Ints  # for each node, or NONE
    next_rule: Ints  # for each rule, another with the same episode, or NONE
    marker_keys: Ints  # for each node, the key of the target that it stands for, or NONE
    target_keys: Ints  # for each rule; NONE if it has no target
    rule_keys: Ints  # NONE if rules are never muted
    node_starts: Longs  # rule r's nodes, in order, are rule_nodes[node_starts[r]:node_starts[r + 1]]
    rule_nodes: Ints
    most_events: Longs  # in one alert of each rule


@inline
def _recall(cells: Records, group: int, key: int) -> int:
    if key == NONE:
        return NEVER
    cell = cells[slot_of(cells, group, key)]
    return NEVER if cell["group"] == NONE else cell["stamp"]


@inline
def _remember(state: State, group: int, key: int, time: int) -> None:
    if key != NONE:
        slot = slot_of(state.cells, group, key)
        state.counters[0]["cells"] += claim(state.cells, slot, group, key)
        state.cells[slot]["stamp"] = time


@kernel
def raise_alerts(
    book: Rulebook, state: State, places: Longs, quiet: np.uint64, horizon: np.uint64, alerts: Records
) -> int:
    """Write an ALERT for each alert among the matches at `places`, and return how many there are.

    The cells must have room for a memo for each row of `alerts`.
    """
    count = 0
    for place in places:
        match = state.matches[place]
        group, time = match["group"], match["end_time"]
        _remember(state, group, book.marker_keys[match["node"]], time)
        rule = book.first_rule[match["node"]]
        while rule != NONE:
            last_target = _recall(state.cells, group, book.target_keys[rule])
            if may_alert(time, last_target, quiet, _recall(state.cells, group, book.rule_keys[rule]), horizon):
                _remember(state, group, book.rule_keys[rule], time)
                alerts[count]["match"], alerts[count]["rule"] = place, rule
                count += 1
            rule = book.next_rule[rule]
    return count


@kernel
def trace_alerts(
    book: Rulebook, nodes: Records, matches: Records, alerts: Records, chosen: Ints, events: Records
) -> int:
    """Write an ALERT_EVENT for each event of each alert, in their order, and return how many.

    The branches of a composite step each have their own match of its prefix; the earliest serves them all.
    `chosen` is scratch, one for each node.
    """
    count = 0
    for alert in range(len(alerts)):
        rule = alerts[alert]["rule"]
        if nodes[matches[alerts[alert]["match"]]["node"]]["kind"] == PATTERN:
            count += _trace_pattern(
                matches, alerts[alert]["match"], alert, events[count : count + book.most_events[rule]]
            )
            continue
        first, stop = book.node_starts[rule], book.node_starts[rule + 1]
        for i in range(first, stop):
            chosen[book.rule_nodes[i]] = alerts[alert]["match"]
        for i in range(stop - 1, first - 1, -1):
            match = matches[chosen[book.rule_nodes[i]]]
            for part in (match["left"], match["right"]):
                if part != NONE:
                    chosen[matches[part]["node"]] = min(chosen[matches[part]["node"]], part)
        begin = count
        for i in range(first, stop):
            if nodes[book.rule_nodes[i]]["kind"] != STEP:
                continue
            step, place = chosen[book.rule_nodes[i]], count
            while place > begin and events[place - 1]["step"] > step:
                place -= 1
            if (place > begin and _is_same_event(nodes, matches, step, events[place - 1]["step"])) or (
                place < count and _is_same_event(nodes, matches, step, events[place]["step"])
            ):
                continue
            for later in range(count, place, -1):
                events[later]["step"] = events[later - 1]["step"]
            events[place]["step"], events[count]["alert"] = step, alert
            count += 1
    return count


@inline
def _trace_pattern(matches: Records, match: int, alert: int, events: Records) -> int:
    """Each match of a pattern's steps has one event on its right, and the match before it on its left.

    The first may also be an event itself.
    """
    for place in range(len(events) - 1, -1, -1):
        match = matches[match]["left"]
        event = match if matches[match]["right"] == NONE else matches[match]["right"]
        events[place]["step"], events[place]["alert"] = event, alert
    return len(events)


@inline
def _is_same_event(nodes: Records, matches: Records, one: int, other: int) -> bool:
    is_same_type = nodes[matches[one]["node"]]["right"] == nodes[matches[other]["node"]]["right"]
    return is_same_type and matches[one]["end"] == matches[other]["end"]
