"""On regular logs, composites and `disjoint` sets go to the searches that prune --keep, with the same answers."""

import random

import pytest
import reference
from logs import call
from random_options import random_query

import epimine
from epimine.search import bursts, strategy
from epimine.search.parallel import preparing

STEPS = [f"t{number}" for number in range(40)]
TWINS = [(str(group), time, name) for group in range(20) for time, name in enumerate(STEPS)]
STRAYS = [("0", time, "stray") for time in range(20)]


def regular_log(rng):
    """Runs through one order of types that skip some. Now and then a run stays at a type, ties or breaks the order."""
    order, events, time = rng.sample("ABCDE", 5), [], 0
    steps, stays = rng.choice([[1], [1, 2], [1, 2], [0, 1, 1, 2]]), rng.choice([0, 0, 0.2])
    for group in sorted(rng.choices("gh", k=4)):
        names = [name for name in order for _ in range(1 + (rng.random() < stays)) if rng.random() < 0.7]
        if rng.random() < 0.08:
            rng.shuffle(names)
        for name in names:
            time += rng.choice(steps)
            events.append((group, time, name))
        time += rng.choice([1, 4, 50, 50, 50, 50])
    return events


def results_of(monkeypatch, module, name):
    results, function = [], getattr(module, name)

    def recording(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(module, name, recording)
    return results


@pytest.mark.parametrize("measure", ["windows", "disjoint", "groups"])
def test_composites_agree_with_the_reference(measure, monkeypatch):
    monkeypatch.setattr(bursts, "_FIRST_LOOK", 4)
    verdicts = results_of(monkeypatch, strategy, "has_fixed_order")
    for seed in range(40):
        rng = random.Random(f"{measure} {seed}")
        events, options = regular_log(rng), {"keep": "closed"} | random_query(rng, "composite", measure)
        options["max_size"] = rng.choice([2, 3, 3, 3, 3, 3, 3, 4])  # the reference is slow on larger ones
        assert call(epimine.mine, events, **options).rows() == reference.mine(events, **options), (events, options)
    assert 10 < sum(verdicts) < len(verdicts) - 5


def test_disjoint_sets_agree_with_the_reference(monkeypatch):
    prepared = results_of(monkeypatch, preparing, "prepare")
    for seed in range(100):
        rng = random.Random(seed)
        events, options = regular_log(rng), random_query(rng, "parallel", "disjoint")
        assert call(epimine.mine, events, **options).rows() == reference.mine(events, **options), (events, options)
    assert 10 < prepared.count(None) < len(prepared) - 20


@pytest.mark.parametrize(("kind", "verdict"), [("composite", "has_fixed_order"), ("parallel", "prepare")])
def test_rules_are_those_of_the_levelwise_search(kind, verdict, monkeypatch):
    options = {"kind": kind, "window": 6, "min_support": 1, "keep": "closed"}
    logs = [regular_log(random.Random(seed)) for seed in range(15)]
    found = [call(epimine.rules, events, **options).rows() for events in logs]
    monkeypatch.setattr(strategy if kind == "composite" else preparing, verdict, lambda *arguments: None)
    assert found == [call(epimine.rules, events, **options).rows() for events in logs]
    assert any(found)


@pytest.mark.parametrize("keep", ["closed", "maximal"])
@pytest.mark.parametrize("measure", ["groups", "disjoint"])
def test_one_row_is_found_without_its_parts(measure, keep):
    options = {"window": "inf", "measure": measure, "min_support": 10, "keep": keep, "max_results": 1}
    rows = {"composite": " -> ".join(STEPS), "parallel": "{" + ", ".join(sorted(STEPS)) + "}"}
    for kind, text in rows.items():
        for events, more in ((TWINS, {}), (TWINS + STRAYS, {"exclude": "stray"})):
            found = call(epimine.mine, events, kind=kind, **options, **more)
            assert found.select("episode", "support").rows() == [(text, 20)]
