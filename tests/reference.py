"""The definitions of episodes, support, mining, rules and warnings, done literally and slowly.

It imports nothing from the package. Events are (group, time, type) tuples in row order, with times and durations in
whole ticks; a window of `math.inf` or "inf" is endless. An episode is a type, or a (shape, parts) pair.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, product
from statistics import median
from typing import NamedTuple

SERIAL, PARALLEL, SIMULTANEOUS = "serial", "parallel", "simultaneous"


class Row(NamedTuple):
    episode: str
    size: int
    support: int
    frequency: float


# Episodes


def compose(shape, parts):
    """The canonical composition of the parts; None when there are none."""
    flat = []
    for part in parts:
        flat += part[1] if shape_of(part) == shape else [part]
    if shape != SERIAL:
        flat = sorted(set(flat), key=show)
    return None if not flat else flat[0] if len(flat) == 1 else (shape, tuple(flat))


def shape_of(episode):
    return None if isinstance(episode, str) else episode[0]


def steps_of(episode):
    return episode[1] if shape_of(episode) == SERIAL else (episode,)


def types_of(episode):
    return [episode] if isinstance(episode, str) else [name for part in episode[1] for name in types_of(part)]


@cache
def show(episode):
    """The canonical text."""
    if isinstance(episode, str):
        return quote(episode)
    shape, parts = episode
    texts = [show(part) for part in parts]
    return "{" + ", ".join(texts) + "}" if shape == PARALLEL else (" -> " if shape == SERIAL else " & ").join(texts)


def quote(name):
    def is_control(character):
        return unicodedata.category(character) == "Cc"

    marked = "->" in name or "-[" in name or any(character in '{},&|"' or is_control(character) for character in name)
    if not (marked or name == "*" or name[0] in " !=+-@" or name[-1] == " "):
        return name
    return "".join(f"\\u{ord(c):04x}" if is_control(c) else c for c in json.dumps(name, ensure_ascii=False))


def parse(text):
    pieces = re.split(r'("(?:[^"\\]|\\.)*"|->|[{},&])', text)
    tokens = [piece.strip(" ") for piece in reversed(pieces) if piece.strip(" ")]

    def joined(shape, mark, read_part):
        parts = [read_part()]
        while tokens and tokens[-1] == mark:
            tokens.pop()
            parts.append(read_part())
        return compose(shape, parts)

    def serial():
        return joined(SERIAL, "->", lambda: joined(SIMULTANEOUS, "&", part))

    def part():
        token = tokens.pop()
        if token != "{":
            return json.loads(token) if token.startswith('"') else token
        inner = joined(PARALLEL, ",", serial)
        assert tokens.pop() == "}"
        return inner

    episode = serial()
    assert not tokens
    return episode


def deletions(episode):
    """The episodes left by deleting one event; None stands for nothing left."""
    if isinstance(episode, str):
        return {None}
    shape, parts = episode
    return {
        compose(shape, [kept for kept in (*parts[:i], rest, *parts[i + 1 :]) if kept is not None])
        for i, part in enumerate(parts)
        for rest in deletions(part)
    }


@cache
def sub_episodes(episode):
    """The episodes reached by deleting one or more events."""
    nearest = deletions(episode) - {None}
    return frozenset(nearest.union(*map(sub_episodes, nearest)))


@cache
def relations(episode):
    """Each (i, shape, j) such that event i is before event j (serial) or at one tick with it (simultaneous)."""
    if isinstance(episode, str):
        return frozenset()
    shape, parts = episode
    found, places, first = set(), [], 0
    for part in parts:
        found |= {(first + i, link, first + j) for i, link, j in relations(part)}
        places.append(range(first, first + len(types_of(part))))
        first = places[-1].stop
    for earlier, later in combinations(places, 2):
        if shape != PARALLEL:
            found |= {(i, shape, j) for i, j in product(earlier, later)}
        if shape == SIMULTANEOUS:
            found |= {(j, shape, i) for i, j in product(earlier, later)}
    return frozenset(found)


def is_more_specific(x, y):
    """Whether they differ and y's events map one to one into x's, keeping types, order and simultaneity."""
    x_types = types_of(x)
    choices = [[i for i, other in enumerate(x_types) if other == name] for name in types_of(y)]
    return x != y and any(
        len(set(image)) == len(image) and all((image[i], link, image[j]) in relations(x) for i, link, j in relations(y))
        for image in product(*choices)
    )


# Occurrences and support


class Log:
    """Events under one choice of options. An instant is (time, row), with row 0 for all events if ties are merged."""

    def __init__(
        self, events, *, window, measure="windows", min_gap=None, max_gap=None, ties="unordered", start=None, end=None
    ):
        self.window = math.inf if window == "inf" else window
        self.measure, self.start, self.end = measure, start, end
        self.min_gap, self.max_gap = min_gap or 0, math.inf if max_gap is None else max_gap
        self.groups = {}
        for row, (group, time, name) in enumerate(events, 1):
            if (start is None or start <= time) and (end is None or time < end):
                self.groups.setdefault(group, set()).add(((time, row if ties == "row-order" else 0), name))
        self.occurrences = cache(self.occurrences)

    def occurrences(self, group, episode):
        """The (first instant, last instant) of every occurrence."""
        if isinstance(episode, str):
            return {(instant, instant) for instant, name in self.groups[group] if name == episode}
        shape, parts = episode
        found = self.occurrences(group, parts[0])
        for part in parts[1:]:
            pairs = product(found, self.occurrences(group, part))
            if shape == SERIAL:
                found = {(a, d) for (a, b), (c, d) in pairs if b < c and self.min_gap <= c[0] - b[0] <= self.max_gap}
            elif shape == PARALLEL:
                found = {(min(a, c), max(b, d)) for (a, b), (c, d) in pairs}
            else:
                found = {one for one, other in pairs if one == other}
            found = {(first, last) for first, last in found if last[0] - first[0] < self.window}
        return found

    def minimal(self, group, episode):
        found = self.occurrences(group, episode)
        return sorted((a, b) for a, b in found if not any(a <= c and d <= b and (c, d) != (a, b) for c, d in found))

    def support(self, episode):
        return sum(self.support_in(group, episode) for group in self.groups)

    def support_in(self, group, episode):
        found = self.occurrences(group, episode)
        if self.measure == "windows":
            return size_of_union([(last[0] - self.window + 1, first[0] + 1) for first, last in found])
        if self.measure == "minimal":
            return len(self.minimal(group, episode))
        if self.measure == "disjoint":
            longest = {}  # the most occurrences in a chain that ends with each one
            for first, last in sorted(found):
                longest[first, last] = 1 + max((n for (_, end), n in longest.items() if end < first), default=0)
            return max(longest.values(), default=0)
        if self.measure == "head":
            return len({first for first, _ in found})
        assert self.measure == "groups"
        return 1 if found else 0

    def divisor(self):
        if self.measure == "groups":
            return len(self.groups)
        if self.measure != "windows":
            return sum(len(events) for events in self.groups.values())
        total = 0
        for events in self.groups.values():
            times = [instant[0] for instant, _ in events]
            first = min(times) if self.start is None else self.start
            last = max(times) if self.end is None else self.end - 1
            total += last - first + self.window
        return total

    def row(self, episode):
        support = self.support(episode)
        return Row(show(episode), len(types_of(episode)), support, support / self.divisor() if support else 0.0)


def size_of_union(ranges):
    """How many integers lie in at least one of the half-open ranges."""
    edges = sorted({edge for bounds in ranges for edge in bounds})
    pieces = pairwise(edges)
    return sum(high - low for low, high in pieces if any(first <= low < stop for first, stop in ranges))


def count(events, episodes, **options):
    """A Row for each episode text, in the order given. The options are those of `Log`."""
    log = Log(events, **options)
    return [log.row(parse(text)) for text in episodes]


def find(events, episode, **options):
    """The (group, start time, end time) of each minimal occurrence, by group and then in order of time."""
    log = Log(events, **options)
    groups = sorted(log.groups, key=str)
    return [(group, first[0], last[0]) for group in groups for first, last in log.minimal(group, parse(episode))]


# Mining


def occurring(log, kind, simultaneous, max_size):
    """Every episode of the kind that occurs at all, built from two smaller ones: a whole occurs only if they do."""
    shapes = {"serial": [SERIAL], "parallel": [PARALLEL], "composite": [SERIAL, PARALLEL]}[kind]
    shapes += [SIMULTANEOUS] * simultaneous
    by_size = {1: {name for events in log.groups.values() for _, name in events}}
    size = 1
    while by_size[size] and size != max_size:
        size += 1
        candidates = {
            compose(shape, [left, right])
            for cut in range(1, size)
            for left, right, shape in product(by_size[cut], by_size[size - cut], shapes)
            if shape == SERIAL or set(types_of(left)).isdisjoint(types_of(right))
            if shape != SIMULTANEOUS or SERIAL not in (shape_of(left), shape_of(right))
        }
        by_size[size] = {episode for episode in candidates if any(log.occurrences(g, episode) for g in log.groups)}
    return set().union(*by_size.values())


def mine(
    events,
    *,
    kind="serial",
    simultaneous=False,
    min_support=None,
    min_frequency=None,
    top=None,
    min_size=1,
    max_size=None,
    repeats=True,
    include=(),
    exclude=(),
    starts_with=None,
    ends_with=None,
    keep="all",
    **options,
):
    """The Rows of the answer, in order. Other options are those of `Log`."""
    log = Log(events, **options)
    if min_support is None and min_frequency is None and top is None:
        top = 50
    threshold = max(min_support or 1, Fraction(str(min_frequency or 0)) * log.divisor())
    include, exclude = ({names} if isinstance(names, str) else set(names or ()) for names in (include, exclude))

    def is_wanted(episode):
        names, steps = types_of(episode), steps_of(episode)
        return (
            len(names) >= min_size
            and (repeats or len(set(names)) == len(names))
            and include <= set(names)
            and exclude.isdisjoint(names)
            and starts_with in (None, *types_of(steps[0]))
            and ends_with in (None, *types_of(steps[-1]))
        )

    rows = {episode: log.row(episode) for episode in occurring(log, kind, simultaneous, max_size) if is_wanted(episode)}
    full = {episode: row for episode, row in rows.items() if row.support >= threshold}
    by_types = {}  # only to save time: a more specific episode has at least the same types
    for episode in full:
        by_types.setdefault(frozenset(Counter(types_of(episode)).items()), []).append(episode)

    def is_kept(episode):
        needed = Counter(types_of(episode))
        rivals = (
            x for names, xs in by_types.items() if all(dict(names).get(n, 0) >= needed[n] for n in needed) for x in xs
        )
        return keep == "all" or not any(
            (keep == "maximal" or full[x].support == full[episode].support) and is_more_specific(x, episode)
            for x in rivals
        )

    kept = [row for episode, row in full.items() if is_kept(episode)]
    return sorted(kept, key=lambda row: (-row.support, row.size, row.episode))[:top]


def rules(events, *, kind="serial", measure=None, min_confidence=0, **options):
    """{(antecedent, episode): (support, confidence)} for the episodes that `mine` gives with the same options."""
    measure = measure or ("head" if kind == "serial" else "disjoint")
    names = ("window", "min_gap", "max_gap", "ties", "start", "end")
    log = Log(events, measure=measure, **{name: options[name] for name in names if name in options})
    prefixes_only = measure in ("head", "minimal") or options.get("max_gap") is not None
    found = {}
    for row in mine(events, kind=kind, measure=measure, **options):
        episode = parse(row.episode)
        steps = steps_of(episode)
        prefixes = [compose(SERIAL, steps[:length]) for length in range(1, len(steps))]
        for antecedent in prefixes if prefixes_only else sub_episodes(episode):
            base = log.support(antecedent)
            if Fraction(row.support, base) >= Fraction(str(min_confidence)):
                found[show(antecedent), row.episode] = (row.support, row.support / base)
    return found


# Warnings


def warnings(events, episode, targets, *, horizon, quiet, **options):
    """A rule's alerts and the incidents, each as a list of (group, instant). `targets` are rows, from 1."""
    log = Log(events, **options)
    alerts, incidents = [], []
    for group in sorted(log.groups, key=str):
        rows = [row for row in targets if events[row - 1][0] == group]
        marks = sorted({(events[row - 1][1], row if options.get("ties") == "row-order" else 0) for row in rows})
        incidents += [(group, at) for at in marks if not any(m < at and at[0] - m[0] <= quiet for m in marks)]
        for _, at in log.minimal(group, parse(episode)):
            is_inside = any(m <= at and at[0] - m[0] <= quiet for m in marks)
            is_muted = horizon is not None and any(g == group and at[0] - a[0] <= horizon for g, a in alerts)
            if not is_inside and not is_muted:
                alerts.append((group, at))
    return alerts, incidents


def warning_scores(alerts, incidents, *, horizon, min_lead, split, last):
    """The counts and the median lead time of the alerts and incidents from `split` on."""
    alerts = [(group, at) for group, at in alerts if split <= at[0] <= last - horizon]
    incidents = [(group, at) for group, at in incidents if split <= at[0]]
    pairs = [
        (place, incident, incident[1][0] - at[0])
        for (place, (group, at)), incident in product(enumerate(alerts), incidents)
        if group == incident[0] and at < incident[1] and min_lead <= incident[1][0] - at[0] <= horizon
    ]
    leads = [max(lead for _, other, lead in pairs if other == incident) for incident in {pair[1] for pair in pairs}]
    return {
        "alerts": len(alerts),
        "hits": len({pair[0] for pair in pairs}),
        "incidents": len(incidents),
        "caught": len(leads),
        "lead_time": median(leads) if leads else None,
    }
