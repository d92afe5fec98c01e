"""The checkpoint's format: a counter's state as JSON and arrays. Only an approximate table keeps its own layout."""

import os
from collections import Counter
from dataclasses import astuple
from itertools import chain
from typing import Any

from epimine.log.names import Names
from epimine.runtime.stored import Arrays, restore, store
from epimine.streams.approximate import ApproximateTable
from epimine.streams.contents import SequenceCounts, add_rows, prefix_rows, total_rows
from epimine.streams.items import Backlog, Items
from epimine.streams.plan import Limit, Plan
from epimine.streams.state import CounterState

KIND, VERSION = "stream checkpoint", 2


def write(path: str | os.PathLike[str], facts: dict[str, Any], arrays: Arrays) -> None:
    store(path, KIND, VERSION, facts, arrays)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    return restore(path, KIND, VERSION, {1: _from_version_1})


def _from_version_1(facts: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Version 1 knew six reading options and its last input as a whole, whose items it counted after --debounce."""
    if "position" in facts:
        position = facts.pop("position")
        progress = {"records": [], "paths": facts.pop("files", []), "from_version_1": True}
        facts["input"] = {
            "reading": {name: value or None for name, value in facts.pop("reading").items()} | {"mask_version": "0.1"},
            "progress": progress | {"position": position, "position_with_last_row": position},
        }
    return facts, arrays


def to_plain(state: CounterState) -> tuple[dict[str, Any], Arrays]:
    """A window is kept as its items alone."""
    tally = None if state.plan.last else state.tally
    facts: dict[str, Any] = {"plan": astuple(state.plan), "types": state.types.names, "groups": state.groups.names}
    arrays = _named("backlog", state.backlog.items)
    if tally is None:
        return facts, arrays
    table, rows = tally.table, []
    if isinstance(table, ApproximateTable) and any(table.floors):
        arrays |= table.to_arrays()
    else:
        rows = list(chain(total_rows(table, state.plan.max_size), prefix_rows(table)))
    for number, some in enumerate(rows):
        arrays |= _named(f"rows {number}", some)
    facts |= {
        "counted": state.counted,
        "rows": len(rows),
        "closed": list(tally.closed.items()),
        "widest": tally.most_in_gap,
    }
    if tally.expired.items:
        expired = tally.expired.joined_with([], tally.lengths[:0])
        facts["expired groups"], arrays["expired lengths"] = expired["group"].to_list(), expired["length"].to_numpy()
    return facts, arrays | {"lengths": tally.lengths}


def _named(prefix: str, columns: Items | SequenceCounts) -> Arrays:
    return {f"{prefix} {name}": column for name, column in columns._asdict().items()}


def plan_of(facts: dict[str, Any]) -> Plan:
    max_size, max_gap, last, episodes, *others = facts["plan"]
    return Plan(max_size, max_gap and Limit(*max_gap), last and Limit(*last), tuple(map(tuple, episodes)), *others)


def fill(state: CounterState, facts: dict[str, Any], arrays: Arrays) -> None:
    """Make a new state of the same plan equal to the one that gave these."""
    state.types, state.groups = Names(facts["types"], fixed=state.plan.has_fixed_types), Names(facts["groups"])
    state.backlog = Backlog(Items(*(arrays[f"backlog {name}"] for name in Items._fields)))
    if (tally := state.tally) is None:
        return
    state.counted = facts["counted"]
    tally.lengths, tally.closed, tally.most_in_gap = arrays["lengths"], Counter(dict(facts["closed"])), facts["widest"]
    tally.mean_in_gap = tally.most_in_gap
    if "expired groups" in facts:
        tally.expired.add(facts["expired groups"], arrays["expired lengths"])
    tally.track(state.types)
    tally.fit(len(state.types), may_change="floors" not in arrays)
    if isinstance(tally.table, ApproximateTable) and "floors" in arrays:
        tally.table.set_arrays(arrays)
    for number in range(facts["rows"]):
        add_rows(tally.table, SequenceCounts(*(arrays[f"rows {number} {name}"] for name in SequenceCounts._fields)))
