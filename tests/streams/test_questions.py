"""Scores, groups, comparisons, merging and snapshots, against their definitions."""

import itertools
import json
import random
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
import stream_reference as reference

import epimine
from epimine import EpimineError, StreamCounter
from epimine.cli.app import run
from epimine.streams import feeding

EPISODES = ["A -> B", "B -> A -> A", "C"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_events(rng, length=30, groups="ghi"):
    types, times = rng.choice(["AB", "CBA", "ABCD"]), itertools.accumulate(rng.choices([0, 1, 1, 3], k=length))
    return [(rng.choice(types), time, rng.choice(groups)) for time in times]


def random_limits(rng):
    return {"max_gap": rng.choice([None, 1, 2, "3s"]), "last": rng.choice([None, None, 5, "12s"])}


def fed(counter, events):
    for name, time, group in events:
        counter.update(name, time, group)
    return counter


def table(events, name="log.csv"):
    Path(name).write_text("time,site,event\n" + "".join(f"{at},{group},{kind}\n" for kind, at, group in events))
    return name


@pytest.mark.parametrize("seed", range(25))
def test_results_match_their_definitions(seed, tables):
    rng = random.Random(seed)
    limits, only = random_limits(rng), rng.choice([None, None, EPISODES])
    per_group, score, compares = (rng.random() < 0.6 for _ in range(3))
    other = theirs = None
    if compares:
        events = random_events(rng, groups="hij")
        its = {"max_gap": limits["max_gap"], "per_group": rng.random() < 0.5}
        episode = rng.choice([None, only])
        fed(StreamCounter(None if episode else 4, episode=episode, score=True, **its), events).save("other")
        other, theirs = "other", reference.counted(events, 3, its["max_gap"], per_group=per_group and its["per_group"])
    counter = StreamCounter(3, **limits, episode=only, per_group=per_group, score=score, against=other)
    events = random_events(rng)
    for begin, end in itertools.pairwise([0, 11, 23, 25, 26, 30]):
        fed(counter, events[begin:end])
        if rng.random() < 0.3:
            counter.save("own")
            counter = StreamCounter.load("own")
        expected = reference.answers(
            reference.counted(events[:end], 3, **limits, per_group=per_group), theirs, score, only
        )
        frame = counter.to_frame(score=score, against=other)
        reference.assert_answers(frame, expected)
        sections = ["group", "size"] if per_group else ["size"]
        assert counter.to_frame(2, score=score, against=other).equals(
            frame.filter(pl.int_range(pl.len()).over(sections) < 2)
        )
    if per_group:
        supports = [expected.get((group, "A -> B"), {"support": 0})["support"] for group in "ghi"]
        assert [counter.support("A -> B", group) for group in "ghi"] == supports
        assert counter.support("A -> B") == sum(supports)


@pytest.mark.parametrize("seed", range(16))
def test_shards_merge_and_go_on(seed, tables):
    rng = random.Random(seed)
    limits, only, per_group = random_limits(rng), rng.choice([None, EPISODES]), rng.random() < 0.5
    events = random_events(rng, 45, "ghijk")
    for shard in ("gh", "i", "jk"):
        counter = StreamCounter(3, **limits, episode=only, per_group=per_group, score=True)
        fed(counter, [event for event in events[:35] if event[2] in shard]).save(shard)
    saved = Path("gh").read_bytes()

    def expected(end):
        return reference.answers(reference.counted(events[:end], 3, **limits, per_group=per_group), None, True, only)

    reference.assert_answers(epimine.stream(load=["gh", "i", "jk"], score=True), expected(35))
    assert Path("gh").read_bytes() == saved
    merged = StreamCounter.load("jk").merge(StreamCounter.load("gh")).merge(StreamCounter.load("i"))
    reference.assert_answers(fed(merged, events[35:]).to_frame(score=True), expected(45))


@pytest.mark.parametrize("only", [None, EPISODES])
def test_a_group_that_is_shared_keeps_its_own_rows(only, tables):
    events = random_events(random.Random(0))
    first, second = (fed(StreamCounter(3, episode=only, per_group=True), some) for some in (events[:13], events[13:]))
    expected = reference.answers(reference.counted(events, 3, per_group=True), score=True, only=only)
    reference.assert_answers(first.merge(second).to_frame(score=True), expected)


def test_a_group_past_its_gap_is_still_known_to_be_shared():
    first, second = StreamCounter(2, "1s", memory="2MB"), fed(StreamCounter(2, "1s"), [("A", 0, "7")])
    first.update_many(["A"] * 20_000, time=range(0, 40_000, 2), group=range(20_000))
    with pytest.raises(EpimineError, match="share the group '7'"):
        StreamCounter(2, "1s").merge(first).merge(second)


def test_shares_of_supports_wider_than_a_word():
    counter = StreamCounter(episode=" -> ".join("A" * 12), score=True)
    counter.update_many("A" * 5000)
    assert counter.to_frame().select("share", "lift").rows() == [(1.0, 1.0)]


@pytest.mark.parametrize("seed", range(16))
def test_snapshots_are_the_results_so_far(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(feeding, "_BATCH_BYTES", rng.choice([40, 4000]))
    limits, events, every = random_limits(rng), random_events(rng), rng.choice([7, "5s", timedelta(seconds=5)])
    options = limits | {"by": "site", "time_unit": "s", "every": every, "snapshots": "s.jsonl", "score": True}
    stops = [rng.randrange(1, 30), 30, 30] if seed % 2 else [30]
    Path("s.jsonl").write_text("of another count\n")
    for stop in stops:
        epimine.stream(table(events[:stop]), checkpoint="k" if seed % 2 else None, **options)
    periods = [place // 7 if every == 7 else time // 5 for place, (_, time, _) in enumerate(events)]
    ends = [place for place in range(1, 30) if periods[place] > periods[place - 1]]
    snapshots = pl.read_ndjson("s.jsonl").partition_by("items")
    assert [frame["items"][0] for frame in snapshots] == sorted({*ends, *stops})
    for frame in snapshots:
        seen = events[: frame["items"][0]]
        if every != 7:
            assert frame["time"].str.to_datetime().dt.epoch("s").unique().to_list() == [seen[-1][1]]
        expected = reference.answers(reference.counted(seen, 3, **limits), score=True)
        reference.assert_answers(frame.drop("items", "time", strict=False), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_sequence_that_becomes_five_times_as_common_leads_the_next_whole_window(seed, capsys):
    rng, types = random.Random(seed), [f"T{number}" for number in range(10)]
    bursts = list(itertools.product(types, repeat=2))

    def feed(seconds, change):
        for at in range(0, seconds, 2):
            (pair,) = rng.choices(bursts, [5 if each == ("T3", "T7") and at >= change else 1 for each in bursts])
            yield from ((name, at, f"d{at}") for name in pair)

    options = ["--by", "site", "--time-unit", "s", "--max-size", "2", "--max-gap", "1s"]
    assert run(["stream", table(feed(20_000, 20_000)), *options, "--checkpoint", "usual", "-o", "out.csv"]) == 0
    monitor = ["--last", "1h", "--every", "30m", "--against", "usual", "--top", "3", "--snapshots", "-"]
    assert run(["stream", table(feed(14_400, 7_200)), *options, *monitor]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    leaders = {row["time"]: row for row in reversed(rows)}
    before, after = leaders["1970-01-01 01:59:58"], leaders["1970-01-01 02:59:58"]
    assert after["episode"] == "T3 -> T7"
    assert after["shift"] > 3 * abs(before["shift"])


def test_the_command_shows_the_leaders_of_each_group_and_size(capsys):
    line = ["stream", table(random_events(random.Random(5), 200)), "--by", "site", "--per-group", "--score"]
    assert run([*line, "--checkpoint", "k"]) == 0
    shown = capsys.readouterr().out
    assert shown.split()[:8] == ["group", "episode", "size", "support", "frequency", "share", "expected", "lift"]
    assert run([*line, "--every", "9_0", "--snapshots", "s.jsonl"]) == 0
    assert capsys.readouterr().out == shown
    assert pl.read_ndjson("s.jsonl").filter(items=200).height == epimine.stream(load="k").height > shown.count("\n")
    assert run(["stream", "--load", "k", "--by", "site", "--score"]) == 0
    assert capsys.readouterr().out == shown


def test_a_checkpoint_of_version_1_is_loaded_and_compared():
    sample = Path(__file__).parent / "version-1.checkpoint"
    frame = epimine.stream(load=sample, against=sample, score=True)
    assert frame.height == StreamCounter.load(sample).to_frame().height > 0
    assert (frame["shift"] == 0).all()


def test_messages_are_masked_as_those_of_the_other_counter():
    epimine.stream(table([("fan 3 at 0x1F", 0, "g")]), templates=True, mask_version="0.1", checkpoint="usual")
    assert epimine.stream("log.csv", templates=True, against="usual")["shift"].to_list() == [0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--load gap --load gap", "share the group 'g'"),
        ("--load gap --load plain", "differ in --max-gap"),
        ("--load plain --load ungrouped", "another --by"),
        ("--load plain --max-gap 1", "another --max-gap"),
        ("--load plain --where site=g", "another --where"),
        ("--load plain log.csv", "reads no input"),
        ("--load episode --score", "Count it again with --score"),
        ("--load plain -o plain --format csv", "replace the file of --load"),
        ("log.csv --by site --against gap --checkpoint new", "another --max-gap"),
        ("log.csv --against plain --checkpoint new", "another --by"),
        ("log.csv --by site --max-size 4 --against plain", "another --max-size"),
        ("log.csv --by site --against plain --checkpoint plain", "replace the file of --against"),
        ("log.csv --by site --per-group --checkpoint plain", "another --per-group"),
        ("log.csv --snapshots out.csv", "go together"),
        ("log.csv --every 5 --snapshots log.csv", "replace the log"),
        ("log.csv --every 5 --snapshots plain --checkpoint plain", "replace the file of --checkpoint"),
        ("log.csv --every 5s --snapshots out.csv", "--every has a unit"),
        ("log.csv --max-gap 1 --approximate --memory 2MB --score", "gives bounds"),
    ],
)
def test_a_mistake_changes_no_file(line, cause, capsys):
    table(random_events(random.Random(0)))
    for name, options in {"gap": {"max_gap": 2}, "plain": {}, "episode": {"episode": "A -> B"}}.items():
        epimine.stream("log.csv", by="site", checkpoint=name, **options)
    epimine.stream("log.csv", checkpoint="ungrouped")
    Path("out.csv").write_text("kept")
    files = {path: path.read_bytes() for path in Path().glob("[a-z]*")}
    assert run(["stream", *line.split()]) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().glob("[a-z]*") if path.suffix != ".lock"} == {
        path: content for path, content in files.items() if path.suffix != ".lock"
    }


def test_long_records_by_group_get_no_table_of_all_their_types():
    rng, counter = random.Random(0), StreamCounter(4, 1, per_group=True)
    for record in range(12):
        counter.update_many("".join(rng.choices("ACGT", k=60_000)), group=record)
        counter.close_groups()
    assert counter.to_frame().height == 12 * (4 + 16 + 64 + 256)
    assert counter._state.tally.table.counts.nbytes < 10**6
