"""Patterns, done literally and slowly: every choice of events is tried. It imports nothing from the package.

Types are single words, and durations are whole ticks. Events and options are those of `reference.Log`.
"""

import math
import re
from itertools import combinations, pairwise
from statistics import median
from typing import NamedTuple

import reference


class Link(NamedTuple):
    absent: frozenset = frozenset()
    bounds: tuple | None = None


class Step(NamedTuple):
    names: frozenset
    needs_all: bool


class Pattern(NamedTuple):
    steps: tuple
    links: tuple  # before each step, and after the last


def parse(text):
    steps, links = [], [Link()]
    for piece in re.split(r" (->|-\[\d*\.\.\d*\]->) ", text):
        if bounds := re.fullmatch(r"-\[(\d*)\.\.(\d*)\]->", piece):
            links[-1] = links[-1]._replace(bounds=(int(bounds[1] or 0), int(bounds[2]) if bounds[2] else math.inf))
        elif piece.startswith("!"):
            links[-1] = links[-1]._replace(absent=links[-1].absent | {piece[1:]})
        elif piece != "->":
            steps.append(Step(frozenset(re.split(" [|&] ", piece)), "&" in piece))
            links.append(Link())
    return Pattern(tuple(steps), tuple(links))


class Log(reference.Log):
    """`span` is the log's first and last time, if rows were left out. With `finished`, every deadline is reached."""

    def __init__(self, events, *, span=None, finished=False, **options):
        super().__init__(events, **options)
        first, last = span or (min(time for _, time, _ in events), max(time for _, time, _ in events))
        self.first = first if self.start is None else max(first, self.start)
        self.last = last if self.end is None else min(last, self.end - 1)
        if finished:
            self.first, self.last = -math.inf, math.inf

    def length(self, link):
        """How far an absence at either end reaches from its step."""
        return self.window - 1 if link.bounds is None or link.bounds[1] == math.inf else link.bounds[1]

    def matches(self, group, pattern):
        """Every choice of an instant for each step that meets the window, the bounds and the absences."""
        instants = sorted({instant for instant, _ in self.groups[group]})
        return [chosen for chosen in combinations(instants, len(pattern.steps)) if self._holds(group, pattern, chosen)]

    def _holds(self, group, pattern, chosen):
        events, (steps, links) = self.groups[group], pattern
        for step, at in zip(steps, chosen, strict=True):
            if not (all if step.needs_all else any)((at, name) in events for name in step.names):
                return False
        if chosen[-1][0] - chosen[0][0] >= self.window:
            return False
        for link, (before, after) in zip(links[1:-1], pairwise(chosen), strict=True):
            least, most = link.bounds or (self.min_gap, self.max_gap)
            if not least <= after[0] - before[0] <= most:
                return False
        back, ahead = self.length(links[0]), self.length(links[-1])
        if links[0].absent and back < math.inf and chosen[0][0] - back < self.first:
            return False
        if links[-1].absent and ahead < math.inf and chosen[-1][0] + ahead > self.last:
            return False
        edges = [(chosen[0][0] - back, -1), *chosen, (chosen[-1][0] + ahead, math.inf)]
        named = [(), *(step.names for step in steps), ()]
        for place, link in enumerate(links):
            for at, name in events:
                is_named = any(at == edges[side] and name in named[side] for side in (place, place + 1))
                if link.absent & {name, "*"} and edges[place] <= at <= edges[place + 1] and not is_named:
                    return False
        return True

    def occurrences(self, group, pattern):
        return {(chosen[0], chosen[-1]) for chosen in self.matches(group, pattern)}

    def deadline(self, pattern, end):
        ahead = self.length(pattern.links[-1])
        return end + ahead if pattern.links[-1].absent and ahead < math.inf else None


def supports(events, texts, **options):
    log = Log(events, **options)
    return [log.support(parse(text)) for text in texts]


def find(events, text, **options):
    """The (group, start, end, deadline) of each minimal occurrence, by group and then in order of time."""
    log, pattern = Log(events, **options), parse(text)
    return [
        (group, first[0], last[0], log.deadline(pattern, last[0]))
        for group in sorted(log.groups, key=str)
        for first, last in log.minimal(group, pattern)
    ]


def funnel(events, text, **options):
    """The (groups, delay) of each step, and of an absence at the end."""
    log, (steps, links) = Log(events, **options), parse(text)
    rows = []
    for size in range(1, len(steps) + 1):
        prefix = Pattern(steps[:size], (*links[:size], Link()))
        found = [matches for group in log.groups if (matches := log.matches(group, prefix))]
        firsts = [max((m for m in ms if m[-1] == min(m[-1] for m in ms)), key=lambda m: m[::-1]) for ms in found]
        rows.append((len(found), median(m[-1][0] - m[-2][0] for m in firsts) if found and size > 1 else None))
    if links[-1].absent:
        rows.append((sum(bool(log.matches(group, Pattern(steps, links))) for group in log.groups), None))
    return rows


def warnings(events, text, target, *, horizon, quiet, **options):
    """A rule's alerts and the incidents, as `reference.warnings` gives them. A deadline ends its tick."""
    log, pattern = Log(events, **options), parse(text)
    alerts, incidents = [], []
    for group in sorted(log.groups, key=str):
        marks = sorted(at for at, name in log.groups[group] if name == target)
        incidents += [(group, at) for at in marks if not any(m < at and at[0] - m[0] <= quiet for m in marks)]
        for _, end in log.minimal(group, pattern):
            at = (log.deadline(pattern, end[0]), math.inf) if pattern.links[-1].absent else end
            is_inside = any(m <= at and at[0] - m[0] <= quiet for m in marks)
            is_muted = horizon is not None and any(g == group and at[0] - a[0] <= horizon for g, a in alerts)
            if not is_inside and not is_muted:
                alerts.append((group, at))
    return alerts, incidents


def random_pattern(rng, types="ABCD", simultaneous=False, alternatives_only=False):
    """The text of a pattern of any form. Now and then it is a plain episode."""

    def step():
        mark = " & " if simultaneous and rng.random() < 0.25 else " | "
        return mark.join(rng.sample(types, rng.choice([1, 1, 2])))

    def absences(chance):
        if alternatives_only or rng.random() > chance:
            return []
        return [f"!{name}" for name in rng.sample([*types, "*"], rng.choice([1, 1, 2]))]

    def arrow(has_least):
        if alternatives_only or rng.random() < 0.55:
            return " -> "
        least = rng.choice([0, 0, 1, 2, 3]) if has_least else 0
        return f" -[{least or ''}..{rng.choice(['', least, least + 1, least + 3, least + 9])}]-> "

    before, after = absences(0.3), absences(0.4)
    text = (" -> ".join(before) + arrow(False) if before else "") + step()
    for _ in range(rng.choice([0, 1, 1, 2])):
        text = " -> ".join([text, *absences(0.4)]) + arrow(True) + step()
    return text + (arrow(False) + " -> ".join(after) if after else "")


def random_question(rng, count=6):
    """Options and some patterns that they allow."""
    measure = rng.choice(["windows", "minimal", "disjoint", "head", "groups"])
    options = {"measure": measure, "ties": rng.choice(["unordered", "row-order"])}
    options["window"] = rng.choice([1, 2, 3, 5, 8, 30 if measure == "windows" else "inf"])
    if measure != "head" and rng.random() < 0.25:
        options |= rng.choice([{"min_gap": 2}, {"max_gap": 2}, {"min_gap": 1, "max_gap": 3}])
    forms = {"simultaneous": options["ties"] == "unordered", "alternatives_only": measure == "head"}
    return [random_pattern(rng, "ABC", **forms) for _ in range(count)], options
