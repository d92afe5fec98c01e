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
        assert pairs == reference.rules(events, **options), (events, options)
        assert call(epimine.rules, events, **options | {"top": 3}).equals(found.head(3))


def test_lift_and_delay():
    events = events_of("A@0 B@2 A@20 B@24 A@40 C@41 B@90")
    found = call(epimine.rules, events, window=10, min_support=2)
    # B is in 30 of the 100 windows, and follows two of the three As, after 2 and 4 ticks.
    assert found.rows() == [("A", "A -> B", 2, 2 / 3, pytest.approx(2 / 3 / 0.3), 3.0)]


def test_the_antecedent_of_a_set_may_come_last():
    found = call(epimine.rules, events_of("A@0 B@2 | B@0 A@6 | A@0"), window=10, kind="parallel", measure="groups")
    assert found.rows() == [("A", "{A, B}", 2, 2 / 3, 1.0, 1.0), ("B", "{A, B}", 2, 1.0, 1.0, 3.0)]
