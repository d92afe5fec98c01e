"""Patterns in `count -` and `watch`, against the naive reference."""

import random
from collections import Counter
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np
import pattern_reference as reference
import polars as pl
import pytest
from logs import call
from random_logs import columns_of, random_log

import epimine
from epimine.automata import running
from epimine.automata.counting import count_batches
from epimine.counting.scope import Scope
from epimine.live import rule_watcher
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock

COLUMNS = {"time": "time", "event": "type", "by": "group"}


@pytest.fixture(params=["roomy", "cramped"])
def first_seed(request, monkeypatch):
    """When cramped, the machines collect their garbage and forget groups all the time."""
    if request.param == "roomy":
        return 0
    for name in ("SPARE_MATCHES", "SPARE_CELLS", "CROWD"):
        monkeypatch.setattr(running, name, 1)
    monkeypatch.setattr(running.Machines, "is_crowded", True)
    monkeypatch.setattr(rule_watcher, "RECENT_INSTANTS", 1)
    return 1000


def pieces_of(items, rng):
    edges = [0, *sorted(rng.choices(range(len(items) + 1), k=rng.choice([0, 3, len(items)]))), len(items)]
    return [items[begin:end] for begin, end in pairwise(edges) if begin < end]


def batch_of(events, ties, tick=1):
    columns = columns_of(events)
    times, rows = np.array([int(time / tick) for time in columns["time"]]), np.arange(len(events))
    return EventBatch(
        times, pl.Series(columns["type"]), pl.Series(columns["group"]), rows, Clock(Fraction(tick)), ties=ties
    )


def count(batches, texts, **options):
    return count_batches(batches, list(map(epimine.parse, texts)), lambda clock: Scope.of(clock, **options)).supports


def lines_of(events, rng):
    """The log as a pipe delivers it, some rows at a time."""
    lines = [f"{group},{time},{name}\n" for group, time, name in events]
    return iter([b"group,time,type\n", *("".join(piece).encode() for piece in pieces_of(lines, rng))])


def rules_for(rng, options, types="ABC"):
    texts = {epimine.parse(reference.random_pattern(rng, types, options["ties"] == "unordered")).text for _ in range(6)}
    naive = reference.Log([("", 0, "")], **options)
    last_links = {text: reference.parse(text).links[-1] for text in sorted(texts)}
    return [text for text, link in last_links.items() if not link.absent or naive.length(link) < float("inf")] or ["A"]


def test_one_pass_supports_agree_with_the_reference(first_seed):
    for seed in range(first_seed, first_seed + 200):
        rng = random.Random(seed)
        events, (texts, options) = random_log(rng, 18, shuffled=False), reference.random_question(rng)
        if seed % 3 == 0:  # without an absence at either end, each group may keep its own time
            texts = [text for text in texts if text[0] != "!" and not epimine.parse(text).ends_with_absence] or [
                "A | B"
            ]
            events = [(group, time + 2 * int(group[1:]), name) for group, time, name in events]
        expected, ties = reference.supports(events, texts, **options), options.pop("ties")
        try:
            assert count([batch_of(piece, ties) for piece in pieces_of(events, rng)], texts, **options) == expected
        except epimine.EpimineError as refusal:
            assert first_seed and seed % 3 == 0 and "forgotten" in str(refusal)  # noqa: PT017, PT018


def test_both_matchers_agree_on_long_logs_with_rare_and_common_types():
    """Lists of very different lengths are joined by skipping, which a short log never asks for."""
    for seed in range(12):
        rng, size = random.Random(seed), 6000
        times = accumulate(rng.choices([0, 1, 2], k=size))
        types = rng.choices("ABCX", rng.sample([1, 5, 60, 400], 4), k=size)
        events = [(f"g{rng.randrange(1 + seed % 3)}", *event) for event in zip(times, types, strict=True)]
        texts, options = reference.random_question(rng, 40)
        options["window"] *= 1 if options["window"] == "inf" else rng.choice([1, 30])
        in_memory, ties = call(epimine.count, events, texts, **options)["support"].to_list(), options.pop("ties")
        assert count([batch_of(events, ties)], texts, **options) == in_memory, seed
        assert any(in_memory)


def test_a_tick_that_gets_finer_moves_the_deadlines_that_the_window_sets():
    early, late = [("g", 0, "A"), ("h", 1, "A")], [("g", 4.5, "B"), ("h", 9, "X")]
    batches = [batch_of(early, "unordered"), batch_of(late, "unordered", Fraction(1, 2))]
    assert count(batches, ["A -> !B", "A -[..4]-> !B", "A -[4.5..]-> B"], window=5, measure="minimal") == [1, 2, 1]


def test_an_absence_at_an_end_needs_a_pipe_in_time_order():
    batches = [batch_of([("g", 5, "A"), ("h", 1, "A")], "unordered")]
    with pytest.raises(epimine.EpimineError, match="all groups in time order"):
        count(batches, ["A -> !B"], window=3)
    assert count(batches, ["A -> !B"], window="inf", measure="groups") == [2]


def test_single_events_keep_their_windows_when_groups_are_forgotten(first_seed):
    events = [("g", 0, "A"), ("h", 1, "A"), ("g", 2, "A")]
    assert count([batch_of([event], "unordered") for event in events], ["A"], window=10) == [22]


def test_watch_raises_exactly_what_find_lists(first_seed):
    raised = 0
    for seed in range(first_seed, first_seed + 40):
        rng = random.Random(seed)
        events, (_, options) = random_log(rng, 20, shuffled=False), reference.random_question(rng)
        del options["measure"]
        texts = rules_for(rng, options)
        alerts = list(epimine.watch(lines_of(events, rng), episode=texts, **options, **COLUMNS))
        for text in texts:
            expected = reference.find(events, text, **options)
            own = [alert for alert in alerts if alert["episode"] == text]
            spans = [(a["group"], a["events"][0]["time"], a["events"][-1]["time"], a["time"]) for a in own]
            assert Counter(spans) == Counter((*row[:3], row[2] if row[3] is None else row[3]) for row in expected), (
                seed,
                text,
            )
            if "|" not in text or options["ties"] == "row-order":  # else either of two events may fill a step
                rows = call(epimine.find, events, text, **options)["rows"].to_list()
                assert sorted([event["row"] for event in alert["events"]] for alert in own) == sorted(rows), (
                    seed,
                    text,
                )
        raised += len(alerts)
    assert raised > 200


def test_deadlines_are_muted_and_silenced_by_incidents_as_predict_has_it(first_seed):
    for seed in range(first_seed, first_seed + 40):
        rng = random.Random(seed)
        events = random_log(rng, 24, types="ABCT", shuffled=False)
        options = {"window": rng.choice([2, 4, 7]), "ties": rng.choice(["unordered", "row-order"])}
        timing, texts = {"horizon": rng.randint(1, 4), "quiet": rng.randint(0, 3)}, rules_for(rng, options)
        alerts = list(epimine.watch(lines_of(events, rng), episode=texts, target="T", **timing, **options, **COLUMNS))
        for text in texts:
            expected = [(group, at[0]) for group, at in reference.warnings(events, text, "T", **timing, **options)[0]]
            assert sorted((a["group"], a["time"]) for a in alerts if a["episode"] == text) == expected, (seed, text)


def test_rows_within_the_lateness_are_put_back_in_order():
    for seed in range(60):
        rng = random.Random(seed)
        events, options = random_log(rng, 24, shuffled=False), {"window": rng.choice([2, 5]), "ties": "unordered"}
        texts, arrived = rules_for(rng, options), sorted(events, key=lambda event: event[1] + 3 * rng.random())
        alerts = epimine.watch(lines_of(arrived, rng), episode=texts, lateness=3, **options, **COLUMNS)
        expected = [
            (text, group, end if deadline is None else deadline)
            for text in texts
            for group, _, end, deadline in reference.find(events, text, **options)
        ]
        assert sorted((alert["episode"], alert["group"], alert["time"]) for alert in alerts) == sorted(expected), seed


def test_a_run_that_goes_on_from_checkpoints_raises_the_same_alerts(tmp_path):
    for seed in range(12):
        rng = random.Random(seed)
        events = random_log(rng, 24, shuffled=False)
        options = {"window": rng.choice([3, 8]), "ties": rng.choice(["unordered", "row-order"])}
        options |= {"episode": rules_for(rng, options), "horizon": rng.choice([None, 2]), **COLUMNS}
        path, alerts = tmp_path / f"{seed}.csv", []
        for time in [*sorted(rng.sample([time for _, time, _ in events], 3)), events[-1][1]]:
            path.write_bytes(b"".join(lines_of([event for event in events if event[1] <= time], rng)))
            alerts += epimine.watch(path, checkpoint=tmp_path / f"{seed}.state", **options)
        assert sorted(alerts, key=str) == sorted(epimine.watch(path, **options), key=str), seed
