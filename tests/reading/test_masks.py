"""Messages that differ only in values are one type, and those that differ in meaning are not."""

import json
import random
import re
from pathlib import Path

import pytest

import epimine

SAME = {
    "block kept (size <*>)": ["900 B", "12 KB", "3MB", "1.5 GiB", "1 byte", "40k", "2048 bytes (2 KB)"],
    "reply took <*>": ["5ms", "2.5 s", "1 second", "3 minutes", "1h30m", "<1 sec", "00:01"],
    "lookup of <*> failed": ["mail.example.org", "mail.example.nl", "Web-1.example.com.br", "a.b.example.zone:8080"],
    "peer <*> left": ["10.0.0.7", "7.0.0.10.dsl.example.at", "www.example.co.in"],
    "evicted pod shop-<*>": ["7d9c5b6f4-xkqzp", "7d9c5b6f4-m2w8r", "66bf9dcb8-bhtvn"],
    "built commit <*>": ["3fa9c1d", "a07be42", "9e1d0cc"],
    "opened <*> again": ["job7_part3_try1", "run12_stage4_task9", "data/2024/in/today"],
    "expires on <*>": ["2025-02-03T10:00:00Z", "Mon, 3 Feb 2025 10:00 GMT", "03/Feb/2025", "March 3rd", "3 May 2025"],
    "session closed for user <*>": ["ann", "bob7", "j.doe", "svc-backup", "1001"],
    "User <*> logged in": ["ann", "Émile"],
    "denied user=<*>": ["ann", "<bob>", "x1"],
    "Failed password for <*> from the console": ["root", "ftp"],
    "slow disks: [<*>]": ["", "1", "1, 2, 3"],
}
APART = [
    ("link up", "link down"),
    ("User login failed", "User logout failed"),
    ("invalid user token", "invalid user input"),
    ("user removed from group", "user banned from group"),
    ("check pass; user unknown", "check pass; user locked"),
    ("rack1_pump2_valve3_open", "rack1_pump2_valve3_closed"),
    ("pump1_zone2 failed", "fan1_zone2 failed"),
    ("valve3.up", "valve3.no"),
    ("net.bytes.in is high", "disk.bytes.in is high"),
    ("session.timeout.ms is unset", "request.timeout.ms is unset"),
    ("caught java.io.IOException", "caught java.io.EOFException"),
    ("service database-https stopped", "service database-smtps stopped"),
    ("request for reset from 10.0.0.1", "request for shutdown from 10.0.0.1"),
    ("3 disks failed", "3 fans failed"),
]


def types_of(messages, **options):
    table = {"time": list(range(len(messages))), "event": list(messages)}
    return epimine.read(table, time="time", event="event", templates=True, **options).to_frame()["type"].to_list()


@pytest.mark.parametrize("template", SAME)
def test_values_are_masked(template):
    messages = [template.replace("<*>", value) for value in SAME[template]]
    assert types_of(messages) == [template] * len(messages)


def test_a_list_of_any_length_is_one_item():
    messages = ["delete " + separator.join(["blk_-17"] * count) for count in (1, 2, 5) for separator in (" ", ", ")]
    assert set(types_of(messages)) == {"delete blk_<*>"}


@pytest.mark.parametrize("pair", APART)
def test_meanings_stay_apart(pair):
    assert len(set(types_of(pair))) == 2


def test_a_type_never_depends_on_other_lines():
    messages = [template.replace("<*>", value) for template, values in SAME.items() for value in values]
    messages += [message for pair in APART for message in pair]
    whole = dict(zip(messages, types_of(messages), strict=True))
    for seed in range(5):
        some = random.Random(seed).sample(messages, 3)
        assert types_of(some) == [whole[message] for message in some]


def test_no_mask_keeps_codes():
    messages = ["drive 4 fault code E101", "upstream answered 503 in 12 ms", "E7 E8 at /var/E9/log", "disk 3\nE5"]
    assert types_of(messages, no_mask=[r"E\d+", r"answered \d+"], mask=r"[A-Z]\d+|drive") == [
        "<*> fault code E101",
        "upstream answered 503 in <*>",
        "E7 E8 at <*>E9<*>",
        "disk <*>",
    ]


@pytest.mark.parametrize("pattern", ["(", "x*"])
def test_a_bad_no_mask_is_refused(pattern):
    with pytest.raises(epimine.EpimineError, match=re.escape(f"no_mask='{pattern}'")):
        types_of(["a"], no_mask=pattern)


LINES = "2025-02-03 10:00:00 INFO kept 12 KB for user ann\n2025-02-03 10:00:01 INFO lost mail.example.nl\n"
OLD_RULE = "kept <*> KB for user ann -> lost mail.example.nl"


def test_a_model_of_version_1_matches_the_same_lines_even_when_saved_again(tmp_path):
    (tmp_path / "app.log").write_text(LINES)
    model = {"format": "epimine model", "version": 1, "window": "5s", "reading": {}, "rules": [{"episode": OLD_RULE}]}
    (tmp_path / "old.json").write_text(json.dumps(model))
    epimine.Model.load(tmp_path / "old.json").save(tmp_path / "new.json")
    for name in ("old.json", "new.json"):
        assert [alert["episode"] for alert in epimine.watch(tmp_path / "app.log", model=tmp_path / name)] == [OLD_RULE]


def from_release(name, tmp_path):
    """A checkpoint that release 0.1.1 wrote after the first of LINES."""
    (tmp_path / "app.log").write_text(LINES)
    (tmp_path / "state").write_bytes((Path(__file__).parent / "stored" / name).read_bytes())
    return tmp_path / "state"


def test_a_watch_checkpoint_of_version_1_keeps_its_masks(tmp_path):
    options = {"episode": OLD_RULE, "window": "5s", "checkpoint": from_release("masks-watch-v1.bin", tmp_path)}
    assert len(list(epimine.watch(tmp_path / "app.log", **options))) == 1
    (tmp_path / "app.log").write_text(LINES + LINES.replace("10:00", "11:00"))
    assert len(list(epimine.watch(tmp_path / "app.log", **options))) == 1


def test_a_stream_checkpoint_of_version_1_keeps_its_masks(tmp_path):
    checkpoint = from_release("masks-stream-v1.bin", tmp_path)
    for _ in range(2):
        counts = epimine.stream(tmp_path / "app.log", max_size=2, checkpoint=checkpoint)
        assert counts.filter(size=2).select("episode", "support").rows() == [(OLD_RULE, 1)]
