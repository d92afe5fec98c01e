"""Patterns on a log in memory and in partitions, against the naive reference."""

import io
import logging
import random
from dataclasses import replace

import pattern_reference as reference
import pytest
from logs import call, log_of
from random_logs import events_of, random_log

import epimine
from epimine import EpimineError
from epimine.counting import log_counter
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.partitions.backend import PartitionedBackend
from epimine.partitions.workers import workers


def scope_options(options):
    return {name: value for name, value in options.items() if name != "ties"}


@pytest.mark.parametrize("stretch", [100_000, 3])
def test_supports_agree_with_the_reference(stretch, monkeypatch):
    monkeypatch.setattr(log_counter, "_CACHED_EVENTS", stretch)
    monkeypatch.setattr(log_counter, "_EVENTS_PER_CANDIDATE", 0)
    monkeypatch.setattr(log_counter, "_EVENTS_PER_TYPE", 0)
    found = 0
    for seed in range(stretch, stretch + 300):
        rng = random.Random(seed)
        events, (texts, options) = random_log(rng, 16), reference.random_question(rng, 12)
        expected = reference.supports(events, texts, **options)
        assert call(epimine.count, events, texts, **options)["support"].to_list() == expected, (seed, texts, options)
        found += sum(map(bool, expected))
    assert found > 1000


def test_partitions_agree_with_the_reference(tmp_path):
    with workers(threads=2) as pool:
        for seed in range(100):
            rng = random.Random(seed)
            events, (texts, options) = random_log(rng, 22), reference.random_question(rng, 12)
            (folder := tmp_path / str(seed)).mkdir()
            backend = PartitionedBackend(log_of(events, ties=options["ties"]), str(folder), rng.choice([1, 2, 5]), pool)
            scope = backend.scope(*map(options.get, ("window", "measure", "min_gap", "max_gap")))
            supports = backend.counter(scope).supports(list(map(epimine.parse, texts)))
            assert supports.tolist() == reference.supports(events, texts, **options), (seed, texts, options)


def test_find_agrees_with_the_reference_and_names_a_true_match():
    for seed in range(150):
        rng = random.Random(seed)
        events, (texts, options) = random_log(rng, 16), reference.random_question(rng)
        del options["measure"]
        log, naive = log_of(events, ties=options["ties"]), reference.Log(events, **options)
        for text in texts:
            table, episode = epimine.find(log, text, **scope_options(options)), epimine.parse(text)
            assert ("deadline" in table.columns) == episode.ends_with_absence
            rows = table.to_dicts()
            found = [(row["group"], row["start"], row["end"], row.get("deadline")) for row in rows]
            assert found == reference.find(events, text, **options), (seed, text)
            for row in rows:
                chosen = {(events[at - 1][1], at if options["ties"] == "row-order" else 0) for at in row["rows"]}
                assert tuple(sorted(chosen)) in naive.matches(row["group"], reference.parse(text)), (seed, text)
                assert len(row["rows"]) == episode.size
                assert {events[at - 1][2] for at in row["rows"]} <= set(episode.types)


def test_supports_by_group_and_finished_cases():
    for seed in range(150):
        rng = random.Random(seed)
        events, (texts, options) = random_log(rng, 16, groups=3), reference.random_question(rng)
        log, finished = log_of(events, ties=options["ties"]), seed % 2 == 0
        scope = replace(Scope.of_log(log, **scope_options(options)), groups_are_finished=finished)
        starts, groups, supports = LogCounter(log, scope, 2).supports_by_group(list(map(epimine.parse, texts)))
        naive = reference.Log(events, finished=finished, **options)
        for text, begin, end in zip(texts, starts, starts[1:], strict=False):
            expected = {group: naive.support_in(group, reference.parse(text)) for group in naive.groups}
            found = dict(zip(log.group_names.gather(groups[begin:end]), supports[begin:end], strict=True))
            assert found == {group: support for group, support in expected.items() if support}, (seed, text)


@pytest.mark.parametrize(
    ("log", "text", "options", "expected"),
    [
        ("A@0 B@1 C@2 B@3 X@20", "A -> B -[..2]-> !C", {}, [(0, 3, 5)]),
        ("A@0 X@9", "A -> !B", {}, [(0, 0, 9)]),
        ("A@0 X@8", "A -> !B", {}, []),
        ("A@0 | B@5 X@9", "A -> !B", {}, [(0, 0, 9)]),
        ("A@0 B@9", "A -> !B", {}, []),
        ("A@0 B@30 X@99", "A -[..30]-> !B", {}, []),
        ("A@0 A@1 B@0", "A -> !B", {"window": "inf"}, [(1, 1, None)]),
        ("B@0 A@0 X@9", "A -> !B", {}, []),
        ("B@0 A@0 X@9", "A -> !B", {"ties": "row-order"}, [(0, 0, 9)]),
        ("B@0 A@0 X@9", "A | B -> !B", {}, [(0, 0, 9)]),
        ("A@0 A@5 A@9", "!B -> A", {}, [(9, 9, None)]),
        ("A@0 X@1 B@2 A@3 B@4", "A -> !* -> B", {}, [(3, 4, None)]),
        ("A@0 B@5", "A -[..]-> B", {"max_gap": 1}, [(0, 5, None)]),
    ],
)
def test_worked_cases(log, text, options, expected):
    options = {"window": 10} | options
    rows = call(epimine.find, events_of(log), text, **options).to_dicts()
    assert [(row["start"], row["end"], row.get("deadline")) for row in rows] == expected
    assert [found[1:] for found in reference.find(events_of(log), text, **options)] == expected


def test_lengths_past_64_bits():
    events = [("g", -(2**62), "A"), ("g", 2**61, "B"), ("h", 5, "A")]
    huge, texts = 10**30, ["A | C -> B", f"A -[..{10**30}]-> B", f"A -[{10**30}..]-> B", "A -> !C", "A -[..9]-> !B"]
    expected = reference.supports(events, texts, window=huge)
    assert [int(support) for support in call(epimine.count, events, texts, window=huge)["support"]] == expected


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("A -> !B", {"measure": "head"}, "no bounds or absences"),
        ("A -[..3]-> B", {"measure": "head"}, "no bounds or absences"),
        ("A -[..3m]-> B", {}, "the bound 3m has a unit"),
        ("A -[0.5..]-> B", {}, "not a whole number of ticks"),
        ("A|B", {}, r'Write "A\|B" for the type'),
    ],
)
def test_what_cannot_be_judged_is_refused(text, options, cause):
    with pytest.raises(EpimineError, match=cause):
        call(epimine.count, [("g", 0, "A"), ("g", 1, "A|B")], text, window=5, **options)


def test_a_bound_that_nothing_can_meet_gives_0_and_says_so(caplog):
    with caplog.at_level(logging.INFO):
        table = call(epimine.count, events_of("A@0 B@5"), ["A -[5..]-> B", "A -[..0]-> B", "A -[..9]-> B"], window=5)
    assert table["support"].to_list() == [0, 0, 0]
    assert caplog.text.count("Nothing can match") == 2


def test_mined_episodes_quote_types_with_the_marks_and_count_again():
    names = ["a|b", "!c", "*", "d-[e]"]
    log = log_of([("g", time, names[time % 4]) for time in range(12)])
    for kind in ("serial", "parallel", "composite"):
        mined = epimine.mine(log, window=3, kind=kind, min_support=1)
        assert {'"a|b"', '"!c"', '"*"', '"d-[e]"'} <= set(mined["episode"])
        assert epimine.count(log, mined["episode"], window=3).equals(mined)


def test_a_pattern_is_never_written_or_split_as_a_plain_episode():
    texts = ["A -> !B", "A | B -> C", "A -[..2]-> B", "!B -> A"]
    assert epimine.steps(texts).to_list() == [["A"], ["A | B", "C"], ["A", "B"], ["A"]]
    for text in texts:
        with pytest.raises(EpimineError, match="cannot write the pattern"):
            epimine.write(call(epimine.count, events_of("A@0 B@1 C@2"), text, window=5), io.BytesIO(), format="spmf")
