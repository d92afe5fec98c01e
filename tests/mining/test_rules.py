import random

import pytest
import reference
from logs import call
from random_logs import events_of, random_log
from random_options import KINDS, random_query

import epimine


@pytest.mark.parametrize(("kind", "measure"), KINDS)
def test_rules_agree_with_the_reference(kind, measure):
    for seed in range(40):
        rng = random.Random(f"{kind} {measure} {seed}")
        events, options = random_log(rng), random_query(rng, kind, measure)
        options = {"min_support": 1, **options, "top": None, "min_confidence": rng.choice([0, 0.5, 1])}
        found = call(epimine.rules, events, **options)
        pairs = {(a, e): (s, c) for a, e, s, c in found.select("antecedent", "episode", "support", "confidence").rows()}
        assert len(pairs) == found.height
        assert (found["confidence"] <= 1).all()
        assert pairs == reference.rules(events, **options), (events, options)
        assert call(epimine.rules, events, **options | {"top": 3}).equals(found.head(3))
        for antecedent, episode, consequent in found.select("antecedent", "episode", "consequent").rows():
            first, steps = (reference.steps_of(reference.parse(text)) for text in (antecedent, episode))
            rest = reference.compose(reference.SERIAL, steps[len(first) :]) if steps[: len(first)] == first else None
            assert consequent == (rest and reference.show(rest)), (antecedent, episode)
        if kind != "parallel":
            assert call(epimine.rules, events, **options, forward=True).equals(found.drop_nulls("consequent"))


@pytest.mark.parametrize("measure", ["windows", "minimal", "disjoint", "groups"])
def test_with_a_max_gap_antecedents_are_prefixes(measure):
    # Within the gap, `A -> C` occurs once and `A -> B -> C` three times.
    events = events_of("A@0 B@1 C@2 | A@10 B@11 C@12 | A@20 B@21 C@22 | A@30 C@31")
    found = call(epimine.rules, events, window=5, max_gap=1, measure=measure, min_support=3, min_size=3)
    assert found["antecedent"].to_list() == ["A", "A -> B"]
    assert (found["confidence"] <= 1).all()


def test_with_a_max_gap_an_antecedent_has_whole_steps():
    events = events_of("A@0 B@1 C@1 D@2 | A@0 B@1 C@1 D@2 | A@0 D@1")
    options = {"window": 5, "max_gap": 1, "measure": "groups", "simultaneous": True, "min_support": 2, "min_size": 4}
    found = call(epimine.rules, events, **options)
    assert found.select("antecedent", "confidence").rows() == [("A", 2 / 3), ("A -> B & C", 1.0)]


def test_lift_and_delay():
    events = events_of("A@0 B@2 A@20 B@24 A@40 C@41 B@90")
    found = call(epimine.rules, events, window=10, min_support=2)
    # B is in 30 of the 100 windows, and follows two of the three As, after 2 and 4 ticks.
    assert found.rows() == [("A", "A -> B", 2, 2 / 3, pytest.approx(2 / 3 / 0.3), 3.0, "B")]


def test_the_antecedent_of_a_set_may_come_last():
    found = call(epimine.rules, events_of("A@0 B@2 | B@0 A@6 | A@0"), window=10, kind="parallel", measure="groups")
    assert found.rows() == [("A", "{A, B}", 2, 2 / 3, 1.0, 1.0, None), ("B", "{A, B}", 2, 1.0, 1.0, 3.0, None)]
