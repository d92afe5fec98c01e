"""Each reading option gives the same events and notes on each path, or is refused there by name.

An option joins by its declaration in `epimine.log.options`: its example is tried on the sample logs that it changes.
"""

import io
import logging
import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations, islice, product
from pathlib import Path

import pytest
from sample_logs import RAW_LOG, SAMPLES, TABLE

import epimine
from epimine import EpimineError
from epimine.alerts.model import Model, Rule, reading_of
from epimine.api.inputs import opened
from epimine.episodes import parse, quote
from epimine.log.options import TRAITS, flag_of
from epimine.partitions import backend as site

SAMPLES_FOR_EACH = 2
STREAM_GAP = 1000  # seconds
ROWS = {"ties": "row-order"}
# What a path says of its own work, and not of the input.
OWN_NOTES = re.compile(
    r"Counted \S+ item|Read \S+ events? and raised|(Compiling|Reading|Counting|Sorting|Cutting)[ ,:]"
)


@dataclass(frozen=True)
class Case:
    whole: str
    halves: list[str]
    options: dict


def events_of(log):
    """In the order of their rows; but an end has the row of its start, and comes at its own time."""
    if log.origin.options.with_ends:
        return log.to_frame().rows()
    return log.to_frame().sort("row", maintain_order=True).rows()


def outcome(path, options):
    try:
        return events_of(epimine.read(path, **options))
    except EpimineError:
        return None


@pytest.fixture(scope="module", params=[None, *TRAITS])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def cases(name, tmp_path_factory):
    """The first samples that the option's example changes. With no option, a table and a raw log."""
    folder = tmp_path_factory.mktemp("samples")
    if name is None:
        return [Case(sample.save_whole(folder), sample.save_halves(folder), {}) for sample in (TABLE, RAW_LOG)]
    options = TRAITS[name].example_with | {name: TRAITS[name].example}
    # An option that only says how a file is written must bring out the table's events.
    written = [event[:2] for event in outcome(TABLE.save_whole(folder), {})]

    def changed():
        for sample in SAMPLES:
            path = sample.save_whole(folder)
            events = outcome(path, options)
            is_fit = TRAITS[name].changes_events or [event[:2] for event in events or ()] == written
            if events and is_fit and events != outcome(path, TRAITS[name].example_with):
                yield Case(path, sample.save_halves(folder), options)

    return list(islice(changed(), SAMPLES_FOR_EACH))


@pytest.fixture
def notes(caplog):
    """Gives the notes since it was last called."""
    caplog.set_level(logging.INFO, "epimine")

    def notes():
        texts = [record.getMessage() for record in caplog.records if record.name == "epimine"]
        caplog.clear()
        return [text for text in texts if not OWN_NOTES.match(text)]

    return notes


def test_the_example_changes_a_sample(name, cases):
    assert cases, f"Give {name} an example that changes one of the logs in sample_logs.py."


def questions(log):
    """Episodes and scopes whose supports depend on every event's time, type, group and place among ties."""
    types = [quote(name) for name in log.type_names]
    episodes = [parse(text) for text in (*types, *map(" -> ".join, product(types[:6], repeat=2)))]
    window = max(2, int(log.times.max() - log.times.min()) // 5)
    return episodes, [{"window": log.clock.describe(window), "measure": each} for each in ("windows", "minimal")]


def answers(log, episodes, scopes, **resources):
    with opened(log, **resources) as ready:
        tables = [epimine.count(ready, episodes, **scope).rows() for scope in scopes]
        return tables, re.sub(r", in \d+ partitions?$", "", ready.description)


def in_partitions(case, notes, **resources):
    log = epimine.read(case.halves, **case.options)
    expected = answers(log, *questions(log)), notes()
    assert (answers(epimine.scan(case.halves, **case.options), *questions(log), **resources), notes()) == expected


def partitions(case, notes, request):
    in_partitions(case, notes, memory="100GB")


def dask(case, notes, request):
    in_partitions(case, notes, client=request.getfixturevalue("cluster"))


def pipe(case, notes, request):
    log = epimine.read(case.whole, **case.options)
    episodes, scopes = questions(log)
    (tables, description), expected_notes = answers(log, episodes, scopes), sorted(notes())
    for scope, table in zip(scopes, tables, strict=True):
        source = io.BytesIO(Path(case.whole).read_bytes())
        source.name = case.whole
        with opened(epimine.scan(source, **case.options)) as scanned:
            found = epimine.count(scanned, episodes, one_pass=True, **scope)
        assert (found.rows(), sorted(notes())) == (table, expected_notes)
        assert scanned.description == description


def subsequences(events, gap=None):
    """Of one and two items."""
    found = Counter(quote(kind) for _, kind, _, _ in events)
    for (time, kind, group, _), (later_time, later_kind, later_group, _) in combinations(events, 2):
        if group == later_group and (gap is None or later_time - time <= gap):
            found[f"{quote(kind)} -> {quote(later_kind)}"] += 1
    return found


def streamed(case, **more):
    table = epimine.stream(case.halves, max_size=2, top=10**6, **case.options, **more)
    return dict(table.select("episode", "support").rows())


def stream(case, notes, request):
    """A stream takes its rows as they come, and reads their times only if it must."""
    log = epimine.read(case.halves, **case.options | ROWS)
    expected = notes()
    assert streamed(case) == subsequences(events_of(log))
    assert set(notes()) <= {*expected, *(re.sub(r"time='\w+' ", "", text) for text in expected)}
    if log.clock.dated:
        assert streamed(case, max_gap=f"{STREAM_GAP}s") == subsequences(events_of(log), timedelta(seconds=STREAM_GAP))
        assert sorted(notes()) == sorted(expected)


def stream_on_dask(case, notes, request):
    expected = streamed(case), sorted(notes())
    assert (streamed(case, client=request.getfixturevalue("cluster")), sorted(notes())) == expected


def assert_an_alert_for_each_event(alerts, log):
    found = Counter((alert["time"], alert["events"][0]["type"], alert["group"]) for alert in alerts)
    assert found == Counter(event[:3] for event in events_of(log))


def watch(case, notes, request):
    """It has no totals of merged rows, which only a whole log gives, and it names each bad row as it comes."""
    log = epimine.read(case.whole, **case.options)
    expected = {
        text for text in notes() if not re.match(r"Merged|debounce=|m.._duration|\d+% of|Left out \d+ bad", text)
    }
    alerts = epimine.watch(case.whole, episode=list(map(quote, log.type_names)), **case.options)
    assert_an_alert_for_each_event(alerts, log)
    assert {text for text in notes() if not text.startswith("Left out a bad row")} == expected


def saved_model(case, notes, request):
    log, path = epimine.read(case.whole, **case.options), request.getfixturevalue("tmp_path") / "model.json"
    Model([Rule(parse(quote(name))) for name in log.type_names], "inf", reading=reading_of(log)).save(path)
    not_stored = {name: value for name, value in case.options.items() if not TRAITS[name].stored}
    assert_an_alert_for_each_event(epimine.watch(case.whole, model=path, **not_stored), log)


def refusal_by(path, *arguments):
    try:
        path(*arguments)
    except EpimineError as error:
        return str(error)
    return None


@pytest.mark.parametrize("path", [partitions, dask, pipe, stream, stream_on_dask, watch, saved_model])
def test_a_path_agrees_with_memory(path, name, cases, notes, request, monkeypatch):
    monkeypatch.setattr(site, "_MOST_EVENTS", 15)
    for case in cases[:1] if name and path in (dask, stream_on_dask) else cases:  # a cluster is slow to answer
        notes()
        if refusal := refusal_by(path, case, notes, request):
            assert name is not None, refusal
            assert flag_of(name) in refusal, refusal
            assert TRAITS[name].needs != "rows", refusal
