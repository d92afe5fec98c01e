"""Seeded random logs and episodes for property tests. Events are (group, time, type) tuples in row order."""

import json
import random
from pathlib import Path

TYPES = "ABCD"
SHAPES = ("event", "serial", "simultaneous", "parallel", "composite")


def random_log(rng: random.Random, size=12, types=None, groups=None, shuffled=None):
    """About `size` events with ties, duplicate rows, bursts and lulls, in groups that overlap in time.

    What is not given is drawn: two to four types, one to three groups, and whether the rows are out of time order.
    """
    types = types or TYPES[: rng.randint(2, 4)]
    groups = groups or rng.choice([1, 1, 2, 3])
    steps = rng.choice([[1], [0, 1], [0, 0, 1, 2], [0, 1, 1, 2, 3], [0, 1, 1, 1, 9], [1, 2, 3, 5]])
    events, time = [], rng.randint(-8, 8)
    for _ in range(rng.randint(max(1, size * 2 // 3), size + size // 6)):
        if events and rng.random() < 0.08:
            events.append(events[-1])
            continue
        time += rng.choice(steps)
        name = events[-1][2] if events and rng.random() < 0.15 else rng.choice(types)
        events.append((f"g{rng.randrange(groups)}", time, name))
    if rng.random() < 0.3 if shuffled is None else shuffled:
        rng.shuffle(events)
    return events


def random_episode(rng: random.Random, shape=None, types=TYPES, max_size=4, simultaneous=False):
    """The text of an episode, not always canonical: parts may repeat, share types and come in any order.

    "serial" is flat, and "simultaneous" is flat with `A & B` steps. With `simultaneous`, composites hold them too.
    """
    shape = shape or rng.choice([other for other in SHAPES if simultaneous or other != "simultaneous"])
    size = 1 if shape == "event" else rng.randint(min(2, max_size), max_size)
    if shape == "composite":
        return _nested(rng, types, size, rng.random() < 0.5, simultaneous)
    names = [rng.choice(types) for _ in range(size)]
    if shape == "parallel":
        return "{" + ", ".join(names) + "}"
    marks = [" -> ", " & "] if shape == "simultaneous" else [" -> "]
    return names[0] + "".join(rng.choice(marks) + name for name in names[1:])


def _nested(rng, types, size, is_serial, simultaneous):
    if size == 1 or (simultaneous and size == 2 and rng.random() < 0.3):
        return " & ".join(rng.choice(types) for _ in range(size))
    cuts = [0, *sorted(rng.sample(range(1, size), rng.randint(1, min(2, size - 1)))), size]
    parts = [_nested(rng, types, cuts[i + 1] - cuts[i], not is_serial, simultaneous) for i in range(len(cuts) - 1)]
    return " -> ".join(parts) if is_serial else "{" + ", ".join(parts) + "}"


def events_of(text):
    """The events of `A@1 B@2 | A@3`, where `|` separates groups."""
    items = [(f"g{g}", item.rsplit("@", 1)) for g, part in enumerate(text.split("|")) for item in part.split()]
    return [(group, int(time), name) for group, (name, time) in items]


def columns_of(events):
    """The events as the columns group, time and type, ready for a data frame."""
    return {name: [event[place] for event in events] for place, name in enumerate(("group", "time", "type"))}


def examples(call):
    """The worked cases of examples.json for "count", "mine" or "stream"."""
    cases = json.loads(Path(__file__).with_name("examples.json").read_text(encoding="utf-8"))
    return [case for case in cases if case["call"] == call]
