"""Patterns as warning rules: a deadline is its alert's time."""

import random

import pattern_reference
import pytest
import reference
from logs import log_of
from random_logs import events_of, random_log

import epimine


def test_scores_agree_with_the_reference():
    alerted = 0
    for seed in range(60):
        rng = random.Random(seed)
        events = [*random_log(rng, 24, types="ABCT"), ("g0", 30, "T")]
        options = {"window": rng.choice([2, 4, 7]), "ties": rng.choice(["unordered", "row-order"])}
        timing = {"horizon": rng.randint(1, 4), "quiet": rng.randint(0, 3)}
        texts = list(dict.fromkeys(epimine.parse(pattern_reference.random_pattern(rng, "ABC")).text for _ in range(6)))
        log, times = log_of(events, ties=options["ties"]), [time for _, time, _ in events]
        found = epimine.backtest(log, "T", window=options["window"], split=0, episode=texts, **timing)
        for text, row in zip(texts, found.to_frame().to_dicts(), strict=True):
            alerts, incidents = pattern_reference.warnings(events, text, "T", **timing, **options)
            limits = {"horizon": timing["horizon"], "min_lead": 0, "split": min(times), "last": max(times)}
            expected = reference.warning_scores(alerts, incidents, **limits)
            assert {name: row[name] for name in expected} == expected, (seed, text)
            scored = sorted((at[0], group) for group, at in alerts if at[0] <= max(times) - timing["horizon"])
            assert found.alerts().filter(episode=text).select("time", "group").rows() == scored, (seed, text)
            alerted += bool(scored)
        assert found.incidents().select("time", "group").rows() == sorted((at[0], group) for group, at in incidents)
    assert alerted > 80


def test_a_rule_with_no_deadline_is_refused():
    with pytest.raises(epimine.EpimineError, match="has no deadline"):
        epimine.predict(log_of(events_of("A@0 T@5")), "T", window="inf", horizon=1, episode="A -> !B")
