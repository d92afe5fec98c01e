"""The reference is the judge of everything else, so it is held to published and worked cases."""

import random

import pytest
import reference
from random_logs import events_of, examples, random_episode, random_log


@pytest.mark.parametrize("case", examples("count"), ids=lambda case: case["name"])
def test_counts_the_examples(case):
    rows = reference.count(events_of(case["events"]), case["supports"], **case["options"])
    assert {row.episode: row.support for row in rows} == case["supports"]


@pytest.mark.parametrize("case", examples("mine"), ids=lambda case: case["name"])
def test_mines_the_examples(case):
    rows = reference.mine(events_of(case["events"]), **case["options"])
    assert {row.episode: row.support for row in rows} == case["supports"]


def test_bounds_give_the_published_divisor():
    events = events_of(examples("count")[0]["events"])
    assert reference.count(events, ["A"], window=5, start=29, end=68) == [("A", 1, 20, 20 / 43)]


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("{B, {A, A}}", "{A, B}"),
        ("{A -> B} -> C", "A -> B -> C"),
        ("B & A -> {b, C -> A, B}", "A & B -> {B, C -> A, b}"),
        ('{a, "x,y"} -> "plain" -> "=1"', '{"x,y", a} -> plain -> "=1"'),
    ],
)
def test_canonical_text(text, canonical):
    assert reference.show(reference.parse(text)) == canonical


def test_window_counts_equal_trying_every_window():
    rng = random.Random(1)
    for _ in range(100):
        events, text, window = random_log(rng, groups=1), random_episode(rng, simultaneous=True), rng.randint(1, 8)
        times = [time for _, time, _ in events]
        holding = sum(
            reference.count(events, [text], window="inf", measure="groups", start=t, end=t + window)[0].support
            for t in range(min(times) - window, max(times) + 1)
        )
        assert reference.count(events, [text], window=window)[0].support == holding


def test_find_gives_minimal_occurrences():
    assert reference.find(events_of("A@1 A@2 B@3 B@4 | A@1 B@9"), "A -> B", window=5) == [("g0", 2, 3)]


def test_closed_drops_loosenings():
    rows = reference.mine(events_of("A@1 B@2 C@3"), window=3, measure="groups", kind="composite", keep="closed")
    assert [row.episode for row in rows] == ["A -> B -> C"]


def test_rules_take_prefixes_or_sub_episodes():
    events = events_of("A@1 B@2 A@9")
    assert reference.rules(events, window=2, min_support=1) == {("A", "A -> B"): (1, 0.5)}
    classic = reference.rules(events, window=2, min_support=1, measure="windows")
    assert classic == {("A", "A -> B"): (1, 0.25), ("B", "A -> B"): (1, 0.5)}
