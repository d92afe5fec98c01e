"""JSON: where the records are, and how their values are spelled."""

import io
import json

import pytest

import epimine
from epimine import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches

RECORDS = [{"eventTime": 1, "eventName": "A"}, {"eventTime": 2, "eventName": "B", "tags": [{"key": "x"}]}]
EVENTS = [("1", "A"), ("2", "B")]
WRAPPERS = {
    "CloudTrail": lambda records: {"Records": records},
    "kubectl": lambda records: {"apiVersion": "v1", "items": records, "kind": "List", "metadata": {"version": ""}},
    "nested": lambda records: {"data": {"events": records, "errors": []}, "links": [{"rel": "next"}]},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapped_records(events, wrap, indent):
    pages = [wrap([]), wrap(RECORDS[:1]), wrap(RECORDS[1:])]
    texts = [json.dumps(page, indent=indent) for page in pages]
    for text in (json.dumps(wrap(RECORDS), indent=indent), "\n".join(texts), "".join(texts), json.dumps(pages)):
        assert events(text, "a.json") == EVENTS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"type": "export", "created": 9, "events": RECORDS}),
        "".join(json.dumps(record, indent=1) for record in RECORDS),
        '{"Records":[\n' + ",\n".join(map(json.dumps, RECORDS)) + "\n]}",
        '{"time":[1,2],"event":["A","B"]}',
        '{"time":{"0":1,"1":2},"event":{"0":"A","1":"B"}}',
        '{"columns":["time","event"],"index":[0,1],"data":[[1,"A"],[2,"B"]]}',
    ],
)
def test_other_shapes(events, text):
    assert events(text, "a.json") == EVENTS


def test_a_record_with_a_list_is_no_wrapper(events):
    assert events(json.dumps(RECORDS[1]), "a.json") == EVENTS[1:]
    text = "".join(json.dumps(record | {"related": [{"time": 7, "event": "C"}]}) + "\n" for record in RECORDS)
    assert events(text, "a.json") == EVENTS
    found = batches(io.BytesIO(text.encode()), ReadOptions(), batch_bytes=90)
    assert [name for batch in found for name in batch.types] == ["A", "B"]


def test_doubtful_wrappers_are_refused(events):
    text = json.dumps({"open": RECORDS, "closed": [{"time": 5, "alarm": "C"}]})
    with pytest.raises(EpimineError, match="under 'open' and 'closed'"):
        events(text, "a.json")
    assert events(text, "a.json", event="alarm") == [("5", "C")]
    for indent in (None, 1):
        with pytest.raises(EpimineError, match="no list of objects under 'Records'"):
            events(json.dumps({"Records": RECORDS}, indent=indent) + '\n{"Records": [1]}', "a.json")


def test_a_broken_first_line_is_only_a_bad_row(events):
    assert events('{"eventTime":\n' + "\n".join(map(json.dumps, RECORDS)), "a.json", skip_bad_rows=True) == EVENTS


def each_way(line):
    """Files that hold this record first, and that are read in bulk, line by line and whole."""
    return f"{line}\n{line}\n", f"{line}\n\n{line}\n", f"[{line}]"


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ('["a","b"]', '["a", "b"]'),
        ("[65,66]", "[65, 66]"),
        ('[1.0,2.50,"é\\n",null,true,{"event":1e3}]', '[1.0, 2.50, "é\\n", null, true, {"event": 1e3}]'),
        ('"[1,2]"', "[1,2]"),
        ('"A","event":"B"', "A"),
        ("-0", "-0"),
        ("true", "true"),
    ],
)
def test_one_reading_of_values(events, value, name):
    for text in each_way(f'{{"time":1,"event":{value}}}'):
        assert set(events(text, "a.json")) == {("1", name)}


def test_half_a_surrogate_pair_is_a_bad_row(events):
    for text in each_way('{"time":1,"event":"x\\ud800"}'):
        with pytest.raises(EpimineError, match="not valid text"):
            events(text, "a.json")


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (list(b"\x1b[31mdown"), "down"),
        (list("café\tshut".encode()), "café shut"),
        (list(b"bad \xff"), r"bad \xff"),
        (["up", "down"], "up"),
        ([list(b"up"), "down"], "up"),
    ],
)
def test_journal_messages_in_bytes(value, name):
    options = {"time": "__REALTIME_TIMESTAMP", "time_unit": "us", "event": "MESSAGE", "templates": True}
    for text in each_way(json.dumps({"__REALTIME_TIMESTAMP": "1710428962000000", "MESSAGE": value})):
        assert epimine.read(io.BytesIO(text.encode()), **options).type_names == [name]


def test_remarks_are_no_rows(events):
    first, second = map(json.dumps, RECORDS)
    assert events(f"```jsonl\n// exported\n{first}\n  # checked\n{second}\n```\n", "a.jsonl") == EVENTS
    with pytest.raises(EpimineError, match=r"row 2: .* ends with a comma"):
        events(f"{first}\n{second[:-1]},}}\n", "a.jsonl")


@pytest.mark.parametrize("options", [{}, {"time": "at"}, {"where": "site=x"}])
@pytest.mark.parametrize("text", ['{"event":"A"}\n', '[{"event name":"A"}]'])
def test_advice_for_one_column(events, text, options):
    with pytest.raises(EpimineError, match="The columns are 'event") as caught:
        events(text, "a.json", **options)
    assert "--separator" not in str(caught.value)


def test_an_empty_list_wraps_nothing(events):
    with pytest.raises(EpimineError, match="is empty"):
        events('{"Records": []}', "a.json")
    with pytest.raises(EpimineError, match="The columns are 'ts', 'kind', 'tags'"):
        events('{"ts": 1, "kind": "A", "tags": []}', "a.json")
