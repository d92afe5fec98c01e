import itertools
import json
import math
import os
import random
import signal
import threading
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import stream_reference as reference

from epimine import EpimineError, StreamCounter, parse
from epimine.runtime import interrupts
from epimine.streams.dense import DenseTable

HERE = Path(__file__).parent
EXAMPLES = [case for case in json.loads((HERE.parent / "examples.json").read_text()) if case["call"] == "stream"]
NAMES = ["A", "B", "A B", "A!", "é", "7", "07"]


def random_events(rng, length):
    groups, times = rng.choice([[None], "gh", "ghijk"]), itertools.accumulate(rng.choices([0, 1, 1, 3], k=length))
    types = rng.randint(1, len(NAMES))
    return [(rng.choice(NAMES[: min(types, 1 + at // 3)]), time, rng.choice(groups)) for at, time in enumerate(times)]


def feed(counter, events, singly=False):
    if singly:
        for name, time, group in events:
            counter.update(name, time=time, group=group)
    elif events:
        names, times, groups = zip(*events, strict=True)
        counter.update_many(names, time=times, group=groups[0] and groups)
    return counter


def random_episodes(rng, size):
    return [" -> ".join(rng.choices(NAMES[:3], k=length)) for length in (size, size, rng.randint(1, size))]


@pytest.mark.parametrize("case", EXAMPLES, ids=lambda case: case["name"])
def test_worked_examples(case):
    counter = StreamCounter(**case["options"])
    counter.update_many(case["items"])
    assert dict(counter.to_frame().select("episode", "support").rows()) == case["supports"]
    assert {episode: counter.support(episode) for episode in case["supports"]} == case["supports"]


@pytest.mark.parametrize("last", [None, 1, 14, "1s", "22s"])
@pytest.mark.parametrize("max_gap", [None, 1, 3, "0s", "2s"])
def test_any_mix_of_calls_matches_enumeration(max_gap, last, tables, tmp_path):
    for seed in range(4):
        rng = random.Random(f"{seed} {max_gap} {last}")
        size = rng.randint(1, 4)
        events = random_events(rng, 60 if max_gap or last else 24)
        only = random_episodes(rng, size) if seed == 3 else None
        counter, done = StreamCounter(size, max_gap, last, episode=only), 0
        while done < len(events):
            step = rng.choice([1, 1, 1, 2, 3, 9])
            feed(counter, events[done : done + step], singly=rng.random() < 0.5)
            done += step
            if rng.random() < 0.05:
                counter.save(tmp_path / "saved")
                counter = StreamCounter.load(tmp_path / "saved")
            if rng.random() < 0.5 or done >= len(events):
                assert counter.to_frame().rows() == reference.rows(events[:done], size, max_gap, last, only)
        assert counter.items == len(events)


@pytest.mark.parametrize("seed", range(12))
def test_merged_pieces_equal_the_whole(seed, tables):
    rng = random.Random(seed)
    events, size = random_events(rng, 24), rng.randint(1, 4)
    only = random_episodes(rng, size) if seed % 3 == 0 else None
    cuts = [0, *sorted(rng.choices(range(21), k=3)), 20]
    pieces = [feed(StreamCounter(size, episode=only), events[a:b]) for a, b in itertools.pairwise(cuts)]
    whole = feed(pieces[0].merge(pieces[1]).merge(pieces[2].merge(pieces[3])), events[20:])
    assert whole.to_frame().rows() == reference.rows(events, size, only=only)
    assert whole.merge(whole).to_frame().rows() == reference.rows(events * 2, size, only=only)


@pytest.mark.parametrize("max_gap", [None, 2])
def test_closed_groups_keep_their_counts(max_gap, tables):
    rng = random.Random(1)
    events = [(rng.choice("ABC"), 0, str(at // 7)) for at in range(60)]
    counter = StreamCounter(3, max_gap)
    for at in range(0, 60, 10):
        feed(counter, events[at : at + 10]).close_groups(but=events[at + 9][2])
    assert counter.to_frame().rows() == reference.rows(events, 3, max_gap)


@pytest.mark.parametrize("seed", range(5))
def test_frequency_is_monotone(seed):
    counter = StreamCounter(4)
    counter.update_many("ABBB" if seed == 0 else random.Random(seed).choices("AAAABC", k=15 * seed))
    frequency = {parse(text).types: value for text, value in counter.to_frame().select("episode", "frequency").rows()}
    for types, value in frequency.items():
        assert all(frequency[less] >= value for less in itertools.combinations(types, len(types) - 1) if less)


def test_two_million_items_of_one_type():
    counter = StreamCounter(9)
    counter.update_many("A" * 2_000_000)
    assert counter.support(" -> ".join("A" * 9)) == math.comb(2_000_000, 9)
    assert counter.to_frame()["support"].to_list() == [str(math.comb(2_000_000, size)) for size in range(9, 0, -1)]


@pytest.mark.parametrize("options", [{}, {"last": 3000}, {"max_gap": 1500}, {"max_gap": 1500, "last": 5000}], ids=str)
@pytest.mark.parametrize("tracked", [False, True])
def test_counts_wider_than_a_word(options, tracked, monkeypatch):
    monkeypatch.setattr("epimine.streams.dense._WORTH_THREADS", 1)
    rng = random.Random(2)
    items, size = "".join(rng.choices("AAAB", k=9000)), 40 if tracked else 9
    sequences = ["A" * size, *("".join(rng.choices("AB", k=length)) for length in (size, size, size - 1, 2))]
    counter = StreamCounter(size, episode=[" -> ".join(each) for each in sequences] if tracked else None, **options)
    for begin, end in itertools.pairwise([0, 5, 8900, 8950, 9000]):
        counter.update_many(items[begin:end])
        for sequence in sequences:
            expected = reference.support_of(items[:end][-options.get("last", end) :], sequence, options.get("max_gap"))
            assert counter.support(" -> ".join(sequence)) == expected
    assert counter.support(" -> ".join("A" * size)) > 2**64


def test_wide_counts_of_long_groups_merge():
    rng = random.Random(3)
    texts = ["".join(rng.choices("ABC", k=length)) for length in (30_000, 20_000, 10, 40_000)]
    first, second = StreamCounter(7), StreamCounter(7)
    for counter, text, group in zip([first, first, first, second], texts, "ghgg", strict=True):
        counter.update_many(text, group=group)
    first.merge(second)
    for sequence in ("ABCABCA", "CCCCCCC", "BAB"):
        expected = sum(reference.support_of(text, sequence) for text in (texts[0] + texts[2] + texts[3], texts[1]))
        assert first.support(" -> ".join(sequence)) == expected


def test_a_window_slides_over_a_group_that_was_counted_in_blocks():
    counter = StreamCounter(2, last="9000s")
    counter.update_many("A" * 9000, time=np.arange(9000), group="quiet")
    assert counter.support("A") == 9000
    counter.update("A", time=9002, group="new")
    assert (counter.support("A"), counter.support("A -> A")) == (8998, math.comb(8997, 2))


def test_the_table_follows_the_vocabulary():
    rng = random.Random(4)
    events = [(str(rng.randrange(3 if at < 3000 else 900)), 0, None) for at in range(6000)]
    counter = feed(StreamCounter(3, 3), events[:3000])
    assert isinstance(counter._current_tally().table, DenseTable)
    assert not isinstance(feed(counter, events[3000:])._current_tally().table, DenseTable)
    expected = reference.rows(events, 3, 3)
    assert counter.to_frame().rows() == expected
    leaders = [row for size in (1, 2, 3) for row in [row for row in expected if row[1] == size][:40]]
    assert counter.to_frame(top=40).rows() == [row for row in expected if row in leaders]


@pytest.mark.parametrize(("max_gap", "last", "groups"), [(3, None, [None]), ("2s", None, "gh"), (2, 15_000, [None])])
def test_approximate_bounds_hold(max_gap, last, groups, tmp_path):
    rng = random.Random(5)
    events = [(str(int(rng.paretovariate(0.25))), at, rng.choice(groups)) for at in range(20_000)]
    counter, broken = (StreamCounter(3, max_gap, last, approximate=True, memory="1MB") for _ in range(2))
    frame = feed(counter, events).to_frame()
    exact = {" -> ".join(types): count for types, count in reference.supports(events, 3, max_gap, last).items()}
    assert frame.height < len(exact)
    assert (frame["lower"] < frame["upper"]).any()
    assert all(lower <= exact[text] <= upper for text, lower, upper in frame.select("episode", "lower", "upper").rows())
    for text in [*rng.sample(sorted(exact), 300), "no -> such"]:
        lower, upper = counter.bounds(text)
        assert lower <= exact.get(text, 0) <= upper
    assert set(sorted(exact, key=exact.get)[-30:]) <= set(frame["episode"])
    feed(broken, events[:12_345]).save(tmp_path / "saved")
    assert feed(StreamCounter.load(tmp_path / "saved"), events[12_345:]).to_frame().equals(frame)


def test_a_window_forgets_old_types_and_groups():
    counter = StreamCounter(2, last="10s")
    for start in range(0, 50_000, 1000):
        numbers = np.arange(start, start + 1000)
        counter.update_many(numbers, time=numbers, group=numbers // 5)
        assert counter.to_frame().height == 10 + 2 * 10
    assert len(counter._state.types) + len(counter._state.groups) < 10_000


@pytest.mark.parametrize("max_gap", [None, 5])
def test_outgrowing_the_limit_stops_the_counter(max_gap):
    counter = StreamCounter(3, max_gap, memory="2MB")
    with pytest.raises(EpimineError, match=r"limit of 2 MB.*max_size=.*stopped after"):
        counter.update_many(range(100_000))
    assert counter.to_frame().filter(size=1).height == counter.items


def test_an_approximate_counter_that_fails_has_no_counts():
    counter = StreamCounter(4, 500, approximate=True, memory="1MB")
    with pytest.raises(EpimineError, match="limit of 1 MB"):
        counter.update_many(range(100_000))
    with pytest.raises(EpimineError, match="no valid counts"):
        counter.to_frame()


def test_a_hopeless_size_is_refused_before_the_memory_fills():
    with pytest.raises(EpimineError, match="lower max_size="):
        StreamCounter(30).update_many("ACGT" * 1000)


def test_ctrl_c_leaves_a_whole_counter(monkeypatch):
    count = DenseTable.count
    monkeypatch.setattr(DenseTable, "count", lambda *all: (os.kill(os.getpid(), signal.SIGINT), count(*all)))
    counter = StreamCounter(2)
    with pytest.raises(KeyboardInterrupt):
        counter.update_many("A" * 100_000)
    assert 0 < counter.items < 100_000
    assert counter.support("A -> A") == math.comb(counter.items, 2)


def test_a_long_wait_after_ctrl_c_is_explained(monkeypatch):
    said = threading.Event()
    monkeypatch.setattr(interrupts, "SECONDS_BEFORE_EXPLAINING", 0)
    monkeypatch.setattr(interrupts, "warn", lambda message: said.set())
    with pytest.raises(KeyboardInterrupt), interrupts.uninterrupted():  # noqa: PT012
        signal.raise_signal(signal.SIGINT)
        assert said.wait(60)


START = datetime(2024, 3, 1)
DATES = [START + timedelta(milliseconds=100 * at) for at in (1, 3, 6)]


@pytest.mark.parametrize(
    "times", [DATES, pl.Series(DATES), np.array(DATES, "M8[ms]"), [1.7e9 + 0.1, 1.7e9 + 0.3, 1.7e9 + 0.6]], ids=type
)
def test_forms_of_time(times):
    together, singly = StreamCounter(2, "200ms"), StreamCounter(2, timedelta(milliseconds=200))
    together.update_many("ABB", time=times)
    feed(singly, zip("ABB", times, [None] * 3, strict=True), singly=True)
    assert [counter.support(text) for counter in (together, singly) for text in ("A -> B", "B -> B")] == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "form", [list, iter, np.array, pl.Series, lambda names: pl.Series(names, dtype=pl.Categorical)]
)
def test_forms_of_items(form):
    counter = StreamCounter(2)
    counter.update_many(form(["e\u0301", "é", "=a -> b"] * 50))
    assert counter.support("é") == 100
    assert counter.to_frame().filter(size=1)["episode"].to_list() == ["é", '"=a -> b"']


def test_an_empty_counter_keeps_its_columns():
    for counter in (StreamCounter(), StreamCounter(last=3), StreamCounter(episode="A")):
        counter.update_many("")
        assert counter.to_frame().schema == {
            "episode": pl.String,
            "size": pl.Int64,
            "support": pl.Int64,
            "frequency": pl.Float64,
        }
        assert counter.support("A") == 0


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: StreamCounter(0), "max_size="),
        (lambda: StreamCounter(max_gap=0), "max_gap="),
        (lambda: StreamCounter(last=1.5), "last="),
        (lambda: StreamCounter(approximate=True, memory="1GB"), "needs max_gap="),
        (lambda: StreamCounter(episode="{A, B}"), "plain sequences"),
        (lambda: StreamCounter(2).support("A -> B -> C"), "max_size"),
        (lambda: StreamCounter(episode="A -> B").support("B -> A"), "not among"),
        (lambda: StreamCounter().update(None), "An item"),
        (lambda: StreamCounter().update_many(pd.DataFrame({"click": ["A", "B"]})), "one column at a time"),
        (lambda: StreamCounter().update_many("A", group=pd.DataFrame({"user": [1]})), "one column at a time"),
        (lambda: StreamCounter().update_many(np.array(3)), "text or a sequence"),
        (lambda: StreamCounter(last="1s").update("A", time=np.timedelta64(1, "ms")), "needs time="),
        (lambda: StreamCounter().update_many(["A"] * 200 + [""]), "An item"),
        (lambda: StreamCounter().update_many("AB", group=["g"]), "1 value for 2"),
        (lambda: StreamCounter(last="1s").update("A"), "needs time="),
        (lambda: StreamCounter(last="1s").update("A", time=1.7e12), "outside the years"),
        (lambda: StreamCounter(last="1s").update_many("AB", time=[2, 1]), "item 2 is 1 s earlier"),
        (lambda: StreamCounter(episode="A -> !B"), "no patterns"),
        (lambda: StreamCounter(2).merge(StreamCounter(3)), "differ in max_size="),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(EpimineError, match=cause):
        mistake()


@pytest.mark.parametrize(("max_gap", "singly"), [(None, False), (3, False), (3, True)])
def test_a_full_counter_has_the_counts_of_its_first_items(max_gap, singly, tables):
    rng = random.Random(6)
    events = [(str(rng.randrange(2 + at // 20)), 0, str(rng.randrange(3))) for at in range(20_000)]
    counter = StreamCounter(3, max_gap, memory="1MB")
    with pytest.raises(EpimineError, match="stopped after"):
        feed(counter, events, singly).to_frame()
    frame = counter.to_frame()
    assert frame.equals(feed(StreamCounter(3, max_gap), events[: counter.items]).to_frame())


def test_groups_past_their_gap_take_no_memory(tmp_path):
    rng = random.Random(7)
    events = [(rng.choice("AB"), at, str(at // 3 % 9000)) for at in range(40_000)]  # every group returns
    counter = feed(StreamCounter(3, "2s", memory="1MB"), events[:35_000])
    counter.save(tmp_path / "saved")
    counter = feed(StreamCounter.load(tmp_path / "saved"), events[35_000:])
    assert counter.to_frame().rows() == reference.rows(events, 3, "2s")
    counter.close_groups(but=events[-1][2])
    assert feed(counter, events[-1:]).to_frame().rows() == reference.rows(events + events[-1:], 3, "2s")


def test_the_advice_fits_when_groups_fill_the_memory():
    with pytest.raises(EpimineError, match="give max_gap= as a duration"):
        StreamCounter(2, 1, memory="1MB").update_many(["A"] * 20_000, group=range(20_000))
