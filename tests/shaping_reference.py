"""Durations, sessions, periods and positions, done literally. It imports nothing from the package."""

from dataclasses import dataclass, replace
from itertools import groupby


@dataclass(frozen=True)
class Event:
    group: str
    time: int
    type: str
    row: int
    end: int | None = None


def shaped(rows, *, ties, until=None, state=None, where=None, start=None, end=None, **options):
    """`rows` are dicts with time, type, unit, size, and until or state. `where` is None or the least size."""
    times = [row["time"] for row in rows] + [row["until"] for row in rows if until and row["until"] is not None]
    events = []
    for number, row in enumerate(rows, 1):
        event = Event(row["unit"], row["time"], row["type"], number, row["until"] if until else None)
        if state:
            offs = [
                other["time"]
                for place, other in enumerate(rows, 1)
                if (other["state"], other["type"], other["unit"]) == ("OFF", row["type"], row["unit"])
                and (other["time"], place) > (row["time"], number)
            ]
            event = replace(event, end=min(offs, default=None))
        is_wanted = where is None or (row["size"] is not None and row["size"] >= where)
        if is_wanted and not (state and row["state"] == "OFF"):
            events.append(event)
    if (least := options.get("min_duration")) is not None:
        events = [each for each in events if (max(times) if each.end is None else each.end) - each.time >= least]
    if (most := options.get("max_duration")) is not None:
        events = [each for each in events if each.end is not None and each.end - each.time <= most]
    events = [each for each in events if (start is None or each.time >= start) and (end is None or each.time < end)]

    ties = "row-order" if options.get("in_order") else ties
    events = _ordered(events, ties)
    events = [
        each
        for place, each in enumerate(events)
        if not any(
            (other.group, other.type) == (each.group, each.type) and each.time - other.time < options.get("debounce", 0)
            for other in events[:place]
        )
    ]
    if options.get("with_ends"):
        ended = [each for each in events if each.end is not None and (end is None or each.end < end)]
        events = _ordered(
            events + [Event(each.group, each.end, f"end of {each.type}", each.row) for each in ended], ties
        )
    if gap := options.get("session_gap"):
        events = [each for _, group in groupby(events, lambda each: each.group) for each in _sessions(list(group), gap)]
    if period := options.get("period"):
        events = [replace(each, group=f"{each.group} {each.time // period * period}") for each in events]
    if options.get("in_order"):
        groups = groupby(events, lambda each: each.group)
        events = [replace(each, time=place, end=None) for _, group in groups for place, each in enumerate(group, 1)]
    return events


def _ordered(events, ties):
    if ties == "row-order":
        return sorted(events, key=lambda each: (each.group, each.time))
    merged = []
    for _, alike in groupby(sorted(events, key=_identity), _identity):
        first, *others = alike
        ends = [each.end for each in (first, *others)]
        merged.append(replace(first, end=None if None in ends else max(ends)))
    return merged


def _identity(event):
    return event.group, event.time, event.type


def _sessions(events, gap):
    number = 0
    for place, each in enumerate(events):
        number += place == 0 or each.time - events[place - 1].time >= gap
        yield replace(each, group=f"{each.group} #{number}")
