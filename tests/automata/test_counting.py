"""One-pass counting against the reference, wherever the batches are cut and however often memory is collected."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import reference
from random_logs import columns_of, events_of, examples, random_episode, random_log

from epimine import EpimineError, parse
from epimine.automata import counting, running
from epimine.automata.counting import count_batches
from epimine.counting.measures import MEASURES, MINIMAL
from epimine.counting.scope import Scope
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock


def batch_of(events, first_row=1, tick=Fraction(1)):
    columns = columns_of(events)
    times = np.array([int(time / tick) for time in columns["time"]], np.int64)
    rows = np.arange(len(events)) + first_row
    return EventBatch(times, pl.Series(columns["type"]), pl.Series(columns["group"]), rows, Clock(tick))


def cut(events, rng):
    edges = [0, *sorted(rng.choices(range(len(events) + 1), k=rng.choice([0, 2, len(events)]))), len(events)]
    return [batch_of(events[edges[i] : edges[i + 1]], edges[i] + 1) for i in range(len(edges) - 1)]


def count(batches, episodes, ties="unordered", start=None, end=None, **options):
    return count_batches(
        (replace(batch, ties=ties) for batch in batches),
        [parse(text) for text in episodes],
        lambda clock: Scope.of(clock, **options),
        bounds_of=lambda clock: (start, end),
    )


def assert_agrees(counts, events, episodes, **options):
    expected = reference.Log(events, **options)
    assert counts.supports == [expected.support(reference.parse(text)) for text in episodes], (events, options)
    assert counts.divisor == expected.divisor()
    disjoint = reference.count(events, episodes, **options | {"measure": "disjoint"})
    assert counts.disjoint == [row.support for row in disjoint]


def random_question(rng, measure, unit=1):
    options = {"measure": measure, "window": rng.randint(1, 12) * unit, "ties": rng.choice(["unordered", "row-order"])}
    if measure != "windows" and rng.random() < 0.15:
        options["window"] = "inf"
    if measure != "head" and rng.random() < 0.4:
        least = rng.randint(0, 3) * unit
        gaps = {"min_gap": least, "max_gap": least + rng.randint(0, 4) * unit}
        options |= {name: gaps[name] for name in rng.sample(sorted(gaps), rng.randint(1, 2))}
    together = options["ties"] == "unordered"
    shapes = ["event", "serial", "serial"] + ["simultaneous"] * together
    if measure != "head" and not {"min_gap", "max_gap"} & set(options):
        shapes += ["parallel", "composite", "composite", "composite"]
    episodes = [random_episode(rng, rng.choice(shapes), "ABC", rng.randint(2, 6), together) for _ in range(10)]
    return episodes, options


@pytest.fixture(params=["roomy", "cramped"])
def memory(request, monkeypatch):
    """When cramped, the machines collect every few events and forget groups after every batch."""
    if request.param == "cramped":
        for name in ("SPARE_MATCHES", "SPARE_CELLS", "CROWD"):
            monkeypatch.setattr(running, name, 0)
        monkeypatch.setattr(running.Machines, "_held", lambda self: 0)


@pytest.mark.parametrize("case", examples("count"), ids=lambda case: case["name"])
def test_examples(case):
    counts = count([batch_of(events_of(case["events"]))], case["supports"], **case["options"])
    assert counts.supports == list(case["supports"].values())


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize("measure", MEASURES)
def test_agrees_with_the_reference(measure):
    rng = random.Random(measure)
    for _ in range(150):
        events = random_log(rng, rng.choice([12, 40]), groups=rng.choice([1, 2, 5]), shuffled=False)
        episodes, options = random_question(rng, measure)
        if rng.random() < 0.2:
            options |= rng.choice([{"start": -9}, {"end": 500}, {"start": -20, "end": 600}])
        assert_agrees(count(cut(events, rng), episodes, **options), events, episodes, **options)


@pytest.mark.parametrize("measure", MEASURES)
def test_groups_may_come_one_after_another(measure):
    rng = random.Random(measure)
    for _ in range(30):
        events = sorted(random_log(rng, 30, groups=3, shuffled=False), key=lambda event: event[0])
        episodes, options = random_question(rng, measure)
        assert_agrees(count(cut(events, rng), episodes, **options), events, episodes, **options)


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize("measure", MEASURES)
def test_the_clock_may_get_finer(measure):
    rng = random.Random(measure)
    for _ in range(40):
        whole = [(group, time * 1000, name) for group, time, name in random_log(rng, 16, shuffled=False)]
        halves = random_log(rng, 16, shuffled=False)
        halves = [(group, whole[-1][1] + (time - halves[0][1]) * 500, name) for group, time, name in halves]
        episodes, options = random_question(rng, measure, unit=500)
        typed = {name: value / 1000 if isinstance(value, int) else value for name, value in options.items()}
        batches = [
            batch_of([(group, Fraction(time, 1000), name) for group, time, name in events], tick=tick)
            for events, tick in ((whole, Fraction(1)), (halves, Fraction(1, 1000)))
        ]
        assert_agrees(count(batches, episodes, **typed), whole + halves, episodes, **options)


def test_a_window_that_never_becomes_whole_is_refused():
    with pytest.raises(EpimineError, match="not a whole number of ticks"):
        count([batch_of(events_of("A@1 B@2"))], ["A"], window=0.5)


@pytest.mark.parametrize("window", [2**62, 2**63 + 5, 2**64 - 1, 2**64 + 1, 10**30])
def test_exact_beyond_64_bits(window):
    far = 2**63 - 1
    events = events_of(" | ".join([f"A@{-far} B@{-far + 1} A@0 B@7 A@{far - 1} B@{far}", f"A@{-far} B@{far}"] * 3))
    episodes = ["A", "A -> B", "B -> A -> B", "{A, B}"]
    assert_agrees(count([batch_of(events)], episodes, window=window), events, episodes, window=window)


def test_very_long_episodes():
    names = [f"T{i}" for i in range(5000)]
    episodes = [" -> ".join(names), "{" + ", ".join(names) + "}", " -> ".join(["{T1, T2}"] * 2000)]
    events = [("g", time, name) for time, name in enumerate(names + ["T1", "T2"] * 2000)]
    assert count([batch_of(events)], episodes, window="inf", measure="disjoint").supports == [1, 1, 1]


def test_time_running_backwards_names_the_row():
    batches = [batch_of(events_of("A@5 | A@1")), batch_of([("g1", 2, "B"), ("g0", 4, "B")], first_row=3)]
    with pytest.raises(EpimineError, match="Row 4: time runs backwards in the group 'g0', from 5 to 4"):
        count(batches, ["A -> B"], window=5)


def test_a_return_to_forgotten_times_is_refused_not_miscounted(monkeypatch):
    monkeypatch.setattr(running, "CROWD", 0)
    batches = [batch_of(events_of("A@1 | A@100")), batch_of([("g0", 2, "B")], first_row=3)]
    with pytest.raises(EpimineError, match="Row 3: time runs backwards to 2"):
        count(batches, ["A -> B"], window=5, measure="minimal")


def test_idle_groups_are_forgotten(monkeypatch):
    monkeypatch.setattr(running, "CROWD", 3000)
    counter = counting._Counter([parse("A -> B")], lambda clock: Scope(5, MINIMAL), Clock(), "unordered")
    for first in range(0, 40_000, 1000):
        counter.take(batch_of([(f"g{time // 2}", time, "AB"[time % 2]) for time in range(first, first + 1000)]))
        assert len(counter._machines.group_names) <= 1000
    assert counter.counts(Scope(5, MINIMAL), (None, None)).supports == [20_000]


def test_says_what_was_read():
    counts = count([batch_of(events_of("A@1 A@1 C@4 | D@2"))], ["A -> B"], window=5)
    assert counts.description == "3 events of 3 types in 2 groups, from 1 to 4"


def test_no_events():
    assert count([], ["A"], window="5m").supports == [0]
