"""The depth-first search: each of its ways of counting, its pruning for --keep, and its limits."""

import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import reference
from logs import call, log_of
from random_logs import random_log
from random_options import MEASURES, random_query

import epimine
from epimine import EpimineError
from epimine.counting.scope import Scope
from epimine.graph import views
from epimine.search import strategy, threshold
from epimine.search.query import Query
from epimine.search.serial import columns, ordering, planes, preparing, search, stacks, state

METHODS = {name: getattr(state, name) for name in ("JOINED", "HITS", "ROWS", "PACKED_ROWS", "PLANES", "AUTOMATA")}


@pytest.fixture
def seen(monkeypatch):
    """How often the searches of a test took each path."""
    counts, descend, share_with = Counter(), search.descend, stacks.Workspace.share_with

    def watched(setting, types, whole, goal, stack, scratch):
        stack.methods[:] = 0
        work, absorbed = int(stack.status["work"][0]), int(stack.status["absorbed"][0])
        may_share = descend(setting, types, whole, goal, stack, scratch)
        levels = stack.levels[: stack.status["depth"][0] + 1]
        in_planes = levels[levels["method"] == state.PLANES]
        counts.update({name: int(stack.methods[method]) for name, method in METHODS.items()})
        counts.update(
            absorbed=int(stack.status["absorbed"][0]) - absorbed,
            projected=int(levels["is_projected"].any()),
            shared_rows=int(((levels["lanes"] != 0) & (levels["is_projected"] == 0)).any()),
            far=int(((levels["method"] == state.ROWS) & (levels["has_far"] != 0)).any()),
            wide_automata=int(((levels["method"] == state.AUTOMATA) & (levels["width"] > 32)).any()),
            wide_planes=int((in_planes["lanes"] >> 32 != 0).any()),
            by_ticks=int((in_planes["weighting"] == planes.BY_TICKS).any()),
            merged=int((in_planes["weighting"] == planes.MERGED).any()),
            base_apart=int(stack.base is not stack.words),
            planes_reordered=int(in_planes["moved_to"].any()),
            work=int(stack.status["work"][0]) - work,
            reordered=int(levels["moved_to"].any()),
        )
        return may_share

    def shared(self, other):
        counts["shared"] += (was_shared := share_with(self, other))
        return was_shared

    monkeypatch.setattr(search, "descend", watched)
    monkeypatch.setattr(stacks.Workspace, "share_with", shared)
    return counts


def by_levels(log, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strategy, "_suits_depth_first", lambda *_: False)
        return epimine.mine(log, **options)


def simulated(seed, events, types, steps=(1,), group=10**9, skew=1.3, **options):
    numbers = np.random.default_rng(seed)
    table = {
        "time": np.cumsum(numbers.choice(steps, events)),
        "type": numbers.zipf(skew, events) % types,
        "group": np.arange(events) // group,
    }
    return epimine.read(pl.DataFrame(table), time="time", event="type", by="group", **options)


def support_for(rows, log, options):
    """The lowest threshold that gives fewer than so many rows."""
    return epimine.mine(log, top=rows, **options)["support"][-1] + 1


def random_case(rng, measure):
    steps = rng.choice([[1], [1], [0, 1], [0, 1, 1, 2, 5], [1] * 6 + [300], [0, 700, 1000, 40_000]])
    log = simulated(
        rng.getrandbits(32),
        events=rng.choice([1500, 4000]),
        types=rng.choice([3, 6, 12, 24, 60, 2000]),
        steps=steps,
        group=rng.choice([12, 40, 400] if measure == "groups" else [40, 1000, 10**9]),
        skew=rng.choice([1.05, 1.3, 1.7]),
        ties=rng.choice(["unordered", "unordered", "row-order"]),
    )
    tick = 1000 if 1000 in steps else 1
    options = {"measure": measure, "window": tick * rng.choice([4, 9, 20, 70, 400]), "max_size": rng.choice([2, 4, 6])}
    if measure == "groups" and rng.random() < 0.6:
        options["window"] = "inf"
    if measure != "head":
        options |= rng.choice([{}] * 4 + [{"min_gap": 2 * tick}, {"max_gap": 4 * tick}, {"min_gap": 1, "max_gap": 5}])
    options["min_support"] = support_for(1200, log, options)
    draws = {"min_size": 2, "repeats": False, "include": ["1", "2"], "starts_with": "2", "ends_with": "1"}
    return log, options | {name: value for name, value in draws.items() if rng.random() < 0.12}


@pytest.mark.parametrize("measure", MEASURES)
def test_every_path_agrees_with_the_levelwise_search(measure, seen, monkeypatch):
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 50)
    for seed in range(40):
        rng = random.Random(f"{measure} {seed}")
        log, options = random_case(rng, measure)
        with monkeypatch.context() as patch:
            patch.setattr(search, "_LONG_LIST", rng.choice([20, 2**16]))
            patch.setattr(preparing, "_SHARE_WITH_LANES", rng.choice([0, 0.75, 2]))
            # Without room for a projection, for rows or for planes, a prefix goes on without.
            for name in ("_FREE_EVENTS", "_FREE_ROW_BYTES", "_FREE_WORDS"):
                if rng.random() < 0.15:
                    patch.setattr(stacks, name, 0)
            mined = epimine.mine(log, threads=rng.choice([1, 2, 5]), **options)
        assert mined.equals(by_levels(log, **options)), (seed, options)
    expected = {"HITS", "ROWS", "projected", "shared_rows", "far", "reordered", "shared"}
    own_methods = {
        "windows": {"PLANES", "AUTOMATA"},
        "head": {"PACKED_ROWS", "PLANES", "AUTOMATA"},
        "groups": {"PACKED_ROWS", "AUTOMATA"},
    }
    assert expected | own_methods.get(measure, set()) <= set(+seen)


def test_repeats_in_long_groups_do_not_keep_a_prefix_from_rows(seen):
    """Of 40 types, each has more events than there are groups, but is in only so many of them."""
    numbers, groups = np.random.default_rng(0), 60
    types = [np.repeat(numbers.choice(40, 20, replace=False), 8) for _ in range(groups)]
    types = np.concatenate([[0, *numbers.permutation(some + 1)] for some in types])
    table = {"time": np.arange(len(types)), "type": types, "group": np.arange(len(types)) // 161}
    log = epimine.read(table, time="time", event="type", by="group")
    options = {"window": "inf", "measure": "groups", "min_support": 22, "max_size": 4}
    mined = epimine.mine(log, **options)
    assert mined.equals(by_levels(log, **options))
    assert seen["HITS"] < mined.height / 2 < seen["PACKED_ROWS"] + seen["PLANES"] + seen["AUTOMATA"], seen


@pytest.mark.parametrize("measure", [name for name in MEASURES if name != "head"])
def test_a_prefix_that_occurs_nearly_everywhere_is_joined(measure, seen, monkeypatch):
    monkeypatch.setattr(stacks, "_FREE_EVENTS", 0)
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 7)
    monkeypatch.setattr(search, "_LONG_LIST", 100)
    for seed in range(30):
        rng = random.Random(f"joined {measure} {seed}")
        steps, ties = rng.choice([[1], [0, 1, 1, 2, 5], [1] * 20 + [300]]), rng.choice(["unordered", "row-order"])
        log = simulated(seed, 2000, rng.choice([2, 5, 60]), steps, group=60, skew=rng.choice([1.7, 2.5, 3]), ties=ties)
        options = {"measure": measure, "window": rng.choice([5, 12, 30]), "top": 150, "max_size": 6}
        options |= rng.choice([{}, {}, {"ends_with": log.type_names[0]}, {"starts_with": "1"}])
        options |= rng.choice([{}, {}, {"min_gap": 2}, {"max_gap": 3}, {"min_gap": 2, "max_gap": 6}])
        monkeypatch.setattr(preparing, "_SHARE_WITH_LANES", rng.choice([0.75, 2]))
        monkeypatch.setattr(preparing, "EVENTS_WORTH_THREADS", rng.choice([0, 10**6]))
        mined = epimine.mine(log, threads=rng.choice([1, 2, 5]), **options)
        assert mined.equals(by_levels(log, **options)), (seed, options)
    assert seen["JOINED"]


@pytest.mark.parametrize(
    ("measure", "window", "skew", "has_rows"),
    [
        ("windows", 8, 1.7, False),
        ("windows", 80, 1.7, True),
        ("head", 8, 1.7, True),
        ("head", 8, 1.25, False),  # no type has a quarter of the events
        ("head", 80, 1.25, True),
    ],
)
def test_a_long_log_gets_rows_for_some_types_only_if_sweeps_cost_much(measure, window, skew, has_rows, monkeypatch):
    monkeypatch.setattr(preparing, "_FREE_ROW_BYTES", 0)
    log = simulated(3, 3000, 60, skew=skew)
    serial = search.SerialSearch(log, Scope.of_log(log, window, measure), Query.of(min_support=1), threads=1)
    serial.prepared.begin(serial.workspaces[0].stack, floor=1, max_size=3)
    assert bool(len(serial.prepared.whole.distances)) == has_rows


def test_types_that_are_in_few_groups_do_not_keep_the_others_from_rows(seen):
    common = [(str(group), time, "AB"[time % 2]) for group in range(20) for time in range(6)]
    local = [(str(group % 20), 10 + 30 * group + time, f"t{group}") for group in range(40) for time in range(30)]
    mined = epimine.mine(log_of(common + local), window="inf", measure="groups", min_support=20, max_size=3)
    assert mined.height == 2 + 4 + 8
    assert seen["PACKED_ROWS"] + seen["AUTOMATA"] == 4 + 8


@pytest.mark.parametrize(
    ("measure", "window", "support", "steps"),
    [
        ("head", 14, 150, [1]),
        ("head", 14, 150, [0, 1, 1, 2]),
        ("windows", 14, 400, [1]),
        ("windows", 15, 400, [0, 1, 1, 2]),
        ("groups", "inf", 60, [1]),
        ("groups", "inf", 60, [0, 1, 1, 2]),
    ],
)
def test_dense_logs_are_counted_in_planes(measure, window, support, steps, seen):
    log = simulated(1, 8000, 4, steps, group=12 if measure == "groups" else 3000, skew=1.05)
    options = {"measure": measure, "window": window, "min_support": support}
    mined = epimine.mine(log, **options)
    assert seen["PLANES"] > mined.height / 2 > 100
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
@pytest.mark.parametrize("types", [3, 40])
@pytest.mark.parametrize("tick", [1, 37, 2**36 + 1])
def test_planes_weigh_windows_of_any_length(tick, types, ties, seen):
    steps = [0, 1, tick, tick, 2 * tick + 1, 3 * tick - 1] * 5 + [40 * tick]
    log = simulated(tick, 30_000, types, steps, group=700, skew=1.05 if types == 3 else 2, ties=ties)
    options = {"window": 30 * tick + 3}
    options["min_support"] = support_for(2500, log, options)
    seen.clear()
    mined = epimine.mine(log, **options)
    assert seen["PLANES"] > mined.height / 4 > 100
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
@pytest.mark.parametrize("tick", [1, 2**36 + 1])
def test_planes_split_the_few_starts_that_have_many_weights(tick, ties, seen):
    """The first start of a burst has a weight for each of its events, and the others only for one or two."""
    steps = [0, tick, tick, 2 * tick] * 30 + [500 * tick]
    log = simulated(5, 30_000, 3, steps, skew=1.05, ties=ties)
    options = {"window": 40 * tick + 1}
    options["min_support"] = support_for(2500, log, options)
    seen.clear()
    mined = epimine.mine(log, **options)
    assert seen["PLANES"] > mined.height / 2 > 100
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("window", [11, 14, 30])
@pytest.mark.parametrize("steps", [[1], [1] * 9 + [2, 3], [0, 0, 1, 1, 2], [1] * 300 + [500]])
@pytest.mark.parametrize(("types", "ties"), [(12, "unordered"), (12, "row-order"), (200, "unordered")])
def test_planes_are_ticks_where_most_ticks_have_one_instant(types, ties, steps, window, seen, monkeypatch):
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 5)
    log = simulated(window, 20_000, types, steps, group=900, skew=1.05 if types == 12 else 1.7, ties=ties)
    options = {"window": window}
    options["min_support"] = support_for(3000, log, options)
    seen.clear()
    mined = epimine.mine(log, **options)
    assert bool(seen["by_ticks"]) == (ties == "unordered" or 0 not in steps)
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("measure", ["head", "windows"])
@pytest.mark.parametrize(("types", "group"), [(5, 64), (16, 48)])
def test_the_room_for_planes_grows_with_the_log(measure, types, group, seen, monkeypatch):
    """With no free words, a log has only those that its length allows, as a long one does."""
    log, options = simulated(3, 40_000, types, group=group), {"measure": measure, "window": 300}
    options["min_support"] = support_for(3000, log, options)
    expected, in_planes = by_levels(log, **options), []
    for free_words in (2**22, 0):
        monkeypatch.setattr(stacks, "_FREE_WORDS", free_words)
        seen.clear()
        assert epimine.mine(log, threads=1, **options).equals(expected)
        in_planes.append(seen["PLANES"])
    assert in_planes[0] == in_planes[1] > expected.height / 2


@pytest.mark.parametrize("more", [{}, {"ends_with": "2"}, {"top": 2000}])
@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize(("measure", "steps"), [("head", [1]), ("windows", [1]), ("windows", [0, 1, 1, 2, 7])])
def test_threads_read_one_base(measure, steps, threads, more, seen, monkeypatch):
    monkeypatch.setattr(stacks, "_WORTH_LENDING", 0)
    monkeypatch.setattr(search, "_LONG_LIST", 20)
    log = simulated(4, 30_000, 5, steps, group=900, skew=1.5)
    options = {"measure": measure, "window": 30, "starts_with": "1"}
    options["min_support"] = support_for(4000, log, options)
    expected = by_levels(log, **options, **more)
    seen.clear()
    for _ in range(5):  # a base is lent only if another thread is idle at the time
        assert epimine.mine(log, threads=threads, **options, **more).equals(expected)
    assert seen["base_apart"]
    assert seen["planes_reordered"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("measure", ["head", "windows"])
def test_states_may_outgrow_their_words(measure, threads, seen, monkeypatch):
    """One type is so common that its episodes run deep, with steps that wait at each level."""
    log, options = simulated(6, 20_000, 4, skew=2.2), {"measure": measure, "window": 40}
    options["min_support"] = support_for(3000, log, options)
    expected = by_levels(log, **options)
    monkeypatch.setattr(stacks, "_WORDS_PER_EVENT", 0)
    for words in (2**13, 2**14, 2**15, 2**16, 2**17):
        monkeypatch.setattr(stacks, "_FREE_WORDS", words)
        assert epimine.mine(log, threads=threads, **options).equals(expected)
    assert seen["base_apart"]


def flapping(seed, types, tick, ties):
    """Some alarms take turns, a tick or two apart. Now and then one is another, or comes with the one before."""
    numbers, events = np.random.default_rng(seed), 40_000
    kinds = np.where(numbers.random(events) < 0.02, numbers.integers(types + 9, size=events), np.arange(events) % types)
    steps = tick * numbers.choice([0, 2, 3, 100], events, p=[0.02, 0.87, 0.1, 0.01]) + numbers.integers(2, size=events)
    return epimine.read(
        {"time": steps.cumsum(), "type": kinds, "group": np.arange(events) // 500}, by="group", ties=ties
    )


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
@pytest.mark.parametrize(("types", "length"), [(2, 50), (4, 60), (7, 45)])
@pytest.mark.parametrize(("measure", "tick"), [("head", 1), ("windows", 1), ("windows", 2**36 + 1)])
def test_equal_remainders_are_merged(measure, tick, types, length, ties, seen, monkeypatch):
    """The longer ones do not fit one key."""
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 20)
    log, options = flapping(types, types, tick, ties), {"measure": measure, "window": length * tick + 1}
    options["min_support"] = support_for(3000, log, options)
    seen.clear()
    mined = epimine.mine(log, threads=1, **options)
    assert seen["merged"]
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize(
    ("measure", "types", "steps"),
    [
        ("windows", 40, [1]),
        ("windows", 40, [0, 1, 1, 2]),
        ("head", 40, [0, 1, 1, 2]),
        ("head", 64, [1]),
    ],
)
def test_planes_take_more_types_than_rows_do(measure, types, steps, seen, monkeypatch):
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 50)
    log, options = simulated(7, 30_000, types, steps, group=3000), {"measure": measure, "window": 12}
    options["min_support"] = support_for(4000, log, options)
    seen.clear()
    mined = epimine.mine(log, **options)
    assert seen["wide_planes"]
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("measure", ["windows", "head", "groups"])
def test_automata_agree_with_the_levelwise_search(measure, seen, monkeypatch):
    for seed in range(30):
        rng = random.Random(f"automata {measure} {seed}")
        tick, types = rng.choice([1, 1000, 2**36 + 1]), rng.choice([4, 12, 25, 50])
        steps = rng.choice([[tick], [0, tick, tick + 1], [1, tick, 2 * tick + 1] * 5 + [50 * tick]])
        log = simulated(seed, 30 * types, types, steps, group=14 if measure == "groups" else 200, skew=1.02)
        options = {"measure": measure, "window": "inf" if measure == "groups" else 12 * tick + 1}
        options["min_support"] = support_for(4000, log, options)
        draws = {"min_size": 3, "max_size": 5, "top": 900, "repeats": False, "include": ["1"], "ends_with": "2"}
        options |= {name: value for name, value in draws.items() if rng.random() < 0.15}
        with monkeypatch.context() as patch:
            patch.setattr(search, "_RECORDS_PER_PIECE", rng.choice([9, 300, 2**16]))
            patch.setattr(stacks, "_LEVELS", rng.choice([3, 64]))
            patch.setattr(stacks, "_ENTRIES_MET", rng.choice([0, 2**17]))
            mined = epimine.mine(log, threads=rng.choice([1, 2, 5]), **options)
        assert mined.equals(by_levels(log, **options)), (seed, options)
    assert seen["AUTOMATA"] > seen["ROWS"] + seen["PACKED_ROWS"]
    assert seen["wide_automata"]


@pytest.mark.parametrize("measure", ["windows", "head", "groups"])
@pytest.mark.parametrize("more", [{}, {"min_size": 5}, {"max_size": 6}, {"top": 3000}, {"top": 2000, "min_size": 8}])
def test_equal_lists_have_their_extensions_copied(measure, more, seen):
    """Three runs of one routine, of which one lacks a step."""
    routine = "AHCKEMGBJDLF"
    events = [
        (str(run), 2 * time, name) for run in range(3) for time, name in enumerate(routine) if (run, time) != (0, 5)
    ]
    options = {"measure": measure, "window": "inf" if measure == "groups" else 30, "min_support": 2} | more
    mined = epimine.mine(log_of(events), **options)
    if not more:
        assert mined.height == 2 ** len(routine) - 1
        assert seen["work"] < 2 * mined.height
    assert mined.equals(by_levels(log_of(events), **options))


def test_a_thread_that_gets_part_of_a_list_does_not_probe_the_other_steps():
    log, scope = simulated(4, 3000, 6, skew=1.05), {"window": 12, "measure": "disjoint"}
    options = {"include": ["1", "2"], "starts_with": "0", "min_support": 20}
    serial = search.SerialSearch(log, Scope.of_log(log, 12, "disjoint"), Query.of(**options), threads=2)
    ours, theirs = serial.workspaces
    serial.prepared.begin(ours.stack, floor=20, max_size=9)
    ours.make_room(2)
    goal = state.Goal(20, 9, 9, enough=1, long_list=2**16, idle_threads=np.zeros(1, np.int64))
    search.descend(
        serial.prepared.setting, serial.prepared.types, serial.prepared.whole, goal, ours.stack, ours.scratch
    )
    assert ours.stack.levels[1]["next_probe"]
    assert ours.share_with(theirs)
    assert not theirs.stack.levels[1]["next_probe"]
    assert epimine.mine(log, threads=2, **scope, **options).equals(by_levels(log, **scope, **options))


@pytest.mark.parametrize("measure", [name for name in MEASURES if name != "head"])
def test_a_long_log_is_searched_without_its_rare_types(measure, monkeypatch):
    monkeypatch.setattr(search, "_LONG_LOG", 0)
    lengths, prepare = [], search.SerialSearch._prepare
    monkeypatch.setattr(
        search.SerialSearch, "_prepare", lambda self, log: (lengths.append(len(log)), prepare(self, log))
    )
    log = simulated(6, 4000, 60, [0, 1, 1, 2], group=100, skew=1.2)
    for more in ({"top": 5}, {"top": 600}, {"top": 200, "keep": "closed"}, {"top": 50, "max_gap": 9}):
        options = {"measure": measure, "window": 50, "max_size": 5} | more
        assert epimine.mine(log, threads=2, **options).equals(by_levels(log, **options)), options
    assert min(lengths) < len(log) / 2


@pytest.mark.parametrize(("steps", "types", "window"), [([1], 3, 20), ([0, 1, 1], 3, 20), ([1], 40, 30), ([1], 3, 600)])
def test_rows_bound_disjoint_occurrences_that_overlap(steps, types, window, seen):
    log = simulated(2, 3000, types, steps, group=1000, skew=1.05 if types == 3 else 2)
    options = {"measure": "disjoint", "window": window}
    options["min_support"] = support_for(600, log, options)
    seen.clear()
    mined = epimine.mine(log, **options)
    assert seen["ROWS"] > mined.height / 2 > 100
    assert mined.equals(by_levels(log, **options))


@pytest.mark.parametrize("measure", MEASURES)
def test_pruning_for_keep_agrees_with_the_reference(measure, seen):
    for seed in range(150):
        rng = random.Random(f"keep {measure} {seed}")
        events, options = random_log(rng, 7), random_query(rng, "serial", measure)
        options = {"keep": "closed"} | options | {"simultaneous": False, "max_size": 7}
        assert call(epimine.mine, events, **options).rows() == reference.mine(events, **options), (events, options)
    assert seen["absorbed"]


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("keep", ["closed", "maximal"])
def test_pruning_for_keep_agrees_with_the_levelwise_search(measure, keep, seen):
    for seed in range(12):
        rng = random.Random(f"{keep} {measure} {seed}")
        routine = rng.choices("ABCDEFG", k=7)
        steps, events = rng.choice([[1], [0, 1, 1, 2]]), []
        for group in range(25):
            time = 0
            for name in routine * rng.choice([1, 1, 2]):
                time += rng.choice(steps)
                events.append((str(group), time, name if rng.random() < 0.9 else rng.choice("ABCXYZ")))
        options = {"measure": measure, "keep": keep, "min_support": rng.choice([6, 15]), "window": rng.choice([7, 9])}
        options |= rng.choice([{}, {}, {"repeats": False}, {"top": 15}, {"starts_with": routine[1]}, {"min_size": 3}])
        if measure == "groups" and seed % 2:
            options |= {"window": "inf", "min_support": 15}
        if measure != "head" and seed % 4 == 0:
            options["min_gap"] = 2
        assert epimine.mine(log_of(events), **options).equals(by_levels(log_of(events), **options)), (seed, options)
    assert seen["absorbed"]


def twins(length=40):
    return log_of([(str(group), time, f"t{time}") for group in range(20) for time in range(length)])


@pytest.mark.parametrize("keep", ["closed", "maximal"])
@pytest.mark.parametrize("more", [{}, {"repeats": False}, {"top": 5}, {"max_size": 40}, {"measure": "disjoint"}])
def test_one_long_routine_is_one_row(keep, more):
    options = {"window": "inf", "measure": "groups", "min_support": 10, "keep": keep, "max_results": 1} | more
    assert epimine.mine(twins(), **options)["episode"].to_list() == [" -> ".join(f"t{time}" for time in range(40))]


def test_a_size_limit_closes_shorter_episodes():
    options = {"window": "inf", "measure": "groups", "min_support": 10, "keep": "closed", "max_size": 2}
    assert epimine.mine(twins(3), **options)["episode"].to_list() == ["t0 -> t1", "t0 -> t2", "t1 -> t2"]
    with pytest.raises(EpimineError, match=r"leaves 3 episodes, which is more than max_results"):
        epimine.mine(twins(3), max_results=2, **options)


@pytest.mark.parametrize(("options", "mend"), [({"min_size": 30, "top": 10}, "min_size"), ({"top": 3_000_000}, "top")])
def test_a_top_that_takes_too_much_work_is_refused(options, mend, monkeypatch):
    monkeypatch.setattr(threshold, "_WORK_PER_RESULT", 1)
    with pytest.raises(EpimineError, match=rf"the work that max_results.*{mend}"):
        epimine.mine(simulated(0, 2000, 4, skew=1.05), window=200, **options)


def test_texts_of_any_length_and_script():
    names = ["a", "ab", "é", "a" * 11, "b" * 12, "c" * 13, "日本語" * 4, "x, y", "z" * 100]
    events = random_log(random.Random(2), 14, names, 1)
    for more in ({}, {"min_size": 3}, {"ends_with": "a"}):
        options = {"window": 30, "measure": "groups", "min_support": 1, "max_size": 4} | more
        mined, expected = call(epimine.mine, events, **options), reference.mine(events, **options)
        assert mined.rows() == expected
        assert (mined["episode"] == pl.Series([row.episode for row in expected], dtype=pl.String)).all()


@pytest.mark.parametrize("measure", ["windows", "head"])
@pytest.mark.parametrize("score", [False, True])
def test_names_that_begin_others_sort_as_texts(measure, score, monkeypatch):
    """'a' comes before 'a (x)', but 'a -> b' after 'a (x) -> b'."""
    monkeypatch.setattr(columns, "_ROWS_WORTH_THREADS", 0)
    monkeypatch.setattr(ordering, "_ROWS_WORTH_SORTERS", 0)
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 20)
    events = random_log(random.Random(3), 14, ["a", "a (x)", "a (x) !", "a - b", "a b", "b"], 1)
    options = {"window": 30, "measure": measure, "min_support": 1, "max_size": 4}
    mined = call(epimine.mine, events, threads=3, score=score, **options)
    assert mined[:, :4].rows() == reference.mine(events, **options)
    assert mined.height > 100


@pytest.mark.parametrize("threads", [2, 4, 7])
@pytest.mark.parametrize(("measure", "tick"), [("head", 1), ("windows", 1), ("windows", 2**20)])
def test_threads_write_the_table_that_one_does(measure, tick, threads, monkeypatch):
    """Each fills many buffers. With long ticks the classes are sorted, and otherwise counted."""
    log, options = simulated(8, 600, 9, [tick]), {"window": 12 * tick, "measure": measure, "min_size": 2}
    options["min_support"] = support_for(5000, log, options)
    monkeypatch.setattr(columns, "_ROWS_WORTH_THREADS", 0)
    monkeypatch.setattr(columns, "_BUFFER_BYTES", 300)
    monkeypatch.setattr(ordering, "_ROWS_WORTH_SORTERS", 0)
    monkeypatch.setattr(search, "_RECORDS_PER_PIECE", 100)
    mined = epimine.mine(log, threads=threads, **options)
    assert mined.height > 2000
    assert mined.equals(by_levels(log, **options))


def test_views_reach_into_later_buffers(monkeypatch):
    monkeypatch.setattr(views, "_BUFFER_BITS", 5)
    text = np.frombuffer(bytes(range(48, 120)), np.uint8)
    rows = np.zeros((2, 4), np.int32)
    with np.errstate(over="ignore"):
        views.write_view(text.astype(np.int64), 20, 30, rows[0])
        views.write_view(text.astype(np.int64), 50, 20, rows[1])
    assert views.from_views(rows, text).to_list() == [bytes(text[20:50]).decode(), bytes(text[50:70]).decode()]


def test_the_kernels_compile_for_a_generic_processor():
    code = """
import epimine, test_serial_search as tests
print([epimine.mine(*case[:1], **case[1]).write_csv() for case in tests.generic_cases()])
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "PYTHONPATH": path}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str([epimine.mine(log, **options).write_csv() for log, options in generic_cases()])


def generic_cases():
    for types in (4, 200):
        for measure in ("windows", "head", "disjoint"):
            yield simulated(0, 5000, types, skew=1.05), {"window": 14, "measure": measure, "top": 2000}
