import random

import pytest
import reference
from logs import READ_OPTIONS, call, log_of
from random_logs import events_of, examples, random_episode, random_log
from random_options import KINDS, MEASURES, random_query, random_scope

import epimine
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope


def rows_of(frame):
    return frame.select("episode", "size", "support", "frequency").rows()


@pytest.mark.parametrize(("kind", "measure"), KINDS)
def test_mine(kind, measure):
    for seed in range(250 if kind == "serial" else 80):
        rng = random.Random(f"{kind} {measure} {seed}")
        events, options = random_log(rng), random_query(rng, kind, measure)
        found = call(epimine.mine, events, threads=rng.choice([1, 2]), **options)
        assert rows_of(found) == reference.mine(events, **options), (events, options)


def random_question(rng, measure):
    options = random_scope(rng, measure, gaps=rng.random() < 0.5)
    is_flat = measure == "head" or "min_gap" in options or "max_gap" in options
    at_once = "ties" not in options
    shapes = ["event", "serial"] + ["simultaneous"] * at_once + ["parallel", "composite", "composite"] * (not is_flat)
    episodes = [random_episode(rng, rng.choice(shapes), "ABC", 5, at_once) for _ in range(6)]
    return random_log(rng, 16), episodes, options


@pytest.mark.parametrize("measure", MEASURES)
def test_count(measure):
    for seed in range(150):
        events, episodes, options = random_question(random.Random(f"{measure} {seed}"), measure)
        counted = call(epimine.count, events, episodes, **options)
        assert rows_of(counted) == reference.count(events, episodes, **options), (events, options)


def counter_of(events, options):
    log = log_of(events, **{name: value for name, value in options.items() if name in READ_OPTIONS})
    scope = Scope.of_log(log, **{name: value for name, value in options.items() if name not in READ_OPTIONS})
    return LogCounter(log, scope, 2)


@pytest.mark.parametrize("measure", MEASURES)
def test_supports_by_group_and_occurrences(measure):
    for seed in range(60):
        rng = random.Random(f"by group {measure} {seed}")
        events, texts, options = random_question(rng, measure)
        if seed % 10 == 0:
            options["window"] = 2**70
        counter, naive = counter_of(events, options), reference.Log(events, **options)
        log, episodes = counter.log, [epimine.parse(text) for text in texts]
        starts, groups, supports = counter.supports_by_group(episodes)
        for place, (text, found) in enumerate(zip(texts, counter.occurrences(episodes), strict=True)):
            cells = slice(starts[place], starts[place + 1])
            expected = {group: naive.support_in(group, reference.parse(text)) for group in naive.groups}
            counted = dict(zip(log.group_names.gather(groups[cells]), supports[cells].tolist(), strict=True))
            assert counted == {group: support for group, support in expected.items() if support}, (events, options)
            names = log.group_names.gather(log.groups_of(found.firsts))
            spans = list(zip(names, log.times[found.firsts], log.times[found.lasts], strict=True))
            assert spans == reference.find(events, text, **options), (events, text, options)


def test_find_gives_the_minimal_occurrences_and_rows_that_match():
    for seed in range(150):
        events, episodes, options = random_question(random.Random(seed), "minimal")
        del options["measure"]
        for text in episodes[:3]:
            found = call(epimine.find, events, text, **options)
            assert found.select("group", "start", "end").rows() == reference.find(events, text, **options)
            for group, start, end, rows in found.rows():
                assert [events[row - 1][2] for row in rows] == list(epimine.parse(text).types)
                matched = [events[row - 1] for row in sorted(set(rows))]
                assert (group, start, end) in reference.find(matched, text, **options), (events, text, options)


@pytest.mark.parametrize("case", examples("count") + examples("mine"), ids=lambda case: case["name"])
def test_worked_example(case):
    arguments = [list(case["supports"])] if case["call"] == "count" else []
    found = call(getattr(epimine, case["call"]), events_of(case["events"]), *arguments, **case["options"])
    assert dict(found.select("episode", "support").rows()) == case["supports"]
