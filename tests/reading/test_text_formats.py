"""Raw logs and their templates, XES, SPMF and tokens."""

import io
import random
import re

import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches
from epimine.results.spmf import write_spmf

XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
  <global scope="event"><date key="time:timestamp" value="1970-01-01T00:00:00Z"/>
    <string key="concept:name" value="dummy"/></global>
  <trace><string key="concept:name" value="c"/>
    <event><string key="concept:name" value="A &amp; B"><string key="concept:name" value="nested"/></string>
      <date key="time:timestamp" value="2024-03-01T10:00:00+02:00"/><string key="org:resource" value="x"/></event>
  </trace>
  <trace>
    <event><string key="concept:name" value="C"/><date key="time:timestamp" value="2024-03-01T10:00:00Z"/></event>
    <string key="concept:name" value="c"/></trace>
</log>"""


@pytest.mark.parametrize(
    ("line", "options", "more"),
    [
        ("2024-03-01T10:00:00 link 3 down", {}, ()),
        ("2024-03-01 10:00:00,000 ERROR [pool-1-thread-2] com.acme.Net - link 3 down", {"by": "level"}, ("ERROR",)),
        ("2024-03-01 10:00:00.000 [main] WARN  com.acme.Net - link 3 down", {"by": "logger"}, ("com.acme.Net",)),
        ("2024-03-01 10:00:00.000  INFO 123 --- [ main] c.a.Net     : link 3 down", {}, ()),
        ("2024-03-01 10:00:00,000 - net - INFO - link 3 down", {}, ()),
        ("[2024-03-01 10:00:00] [error] link 3 down", {}, ()),
        ("INFO 2024-03-01 10:00:00 link 3 down", {"by": "level"}, ("INFO",)),
        ("\x1b[32m2024/03/01 10:00:00\x1b[0m link\u00a03 down", {}, ()),
        ("[Fri Mar 01 10:00:00.000000 2024] [core:error] [pid 12:tid 34] link 3 down", {}, ()),
        ("Mar  1 10:00:00 gw-1 netd[12]: link 3 down", {"year": 2024, "by": ["host", "program"]}, ("gw-1 / netd",)),
        ("<34>1 2024-03-01T10:00:00 gw-1 netd 12 - - link 3 down", {"by": "host"}, ("gw-1",)),
        (
            "240301 100000|link 3 down",
            {"pattern": r"^(?P<time>\d+ \d+)\|(?P<message>.*)", "time_format": "%y%m%d %H%M%S"},
            (),
        ),
    ],
)
def test_layouts(events, line, options, more):
    text = f"{line}\nCaused by: a timeout at 2024-01-01 00:00:00 and later\n\tat a.B(C.java:1)\n\n{line}\n"
    assert events(text, "app.log", **options) == [("2024-03-01 10:00:00", "link <*> down", *more)] * 2
    assert sorted(epimine.read(io.BytesIO(text.encode()), ties="row-order", **options).rows) == [1, 5]


def test_the_start_of_a_message_is_not_taken_for_a_field(events):
    for head in ("2024-03-01T10:00:00", "2024-03-01 10:00:00 INFO", "2024-03-01 10:00:00 - INFO [t-1] -"):
        for message in ("fan status: failed", "pool.size is low", "[db] is down"):
            assert events(f"{head} {message}\n", "a.log")[0][1] == message


def test_access_log(events):
    text = '::1 - bob [01/Mar/2024:10:00:00 +0100] "GET /v2/users/12?x=1 HTTP/1.1" 404 7 "-" "curl/8"\n'
    assert events(text, "access", by="client") == [("2024-03-01 09:00:00+00:00", "GET /v2/users/<*> 404", "::1")]


def test_raw_logs_leave_out_nothing_in_silence(events, save):
    good = "2024-03-01 10:00:00 up\n"
    notes = epimine.read(save(f"banner\n{good}  more\n  more\n", "a.log")).origin.notes
    assert [note[:22] for note in notes] == ["Left out the first lin", "2 lines of " + notes[1][11:22]]
    notes = epimine.read(save(f"banner\nbanner\n{good}  more\n", "a.log")).origin.notes
    assert [re.sub(r" of .*a\.log", "", note) for note in notes] == [
        "Left out the first 2 lines, which do not begin with a time.",
        "1 line does not begin with a time, and belongs to the line before.",
    ]
    for text, options, message in (
        (good + "2024-13-01 10:00:00 down\n", {}, "row 2: .* does not exist"),
        (good + "2024-03-01 1x:00:00 down\n", {}, "row 2: The time '2024-03-01 1x"),
        ("081109 203615 INFO up\n", {}, "pattern="),
        ("081109 up\n" * 9 + "081109 boot of 2024-03-01 10:00:00 done\n", {}, "Few lines .* pattern="),
        (good, {"pattern": "(?P<time>x) (?P<event>y)"}, "No line .* matches pattern="),
        (good, {"pattern": "(.*)"}, "no named groups"),
    ):
        with pytest.raises(EpimineError, match=message):
            events(text, "a.log", **options)


@pytest.mark.parametrize(
    ("message", "template"),
    [
        ("link up", "link up"),
        ("eth0: link down after -1.5e3 ms", "eth<*>: link down after <*>"),
        ("Fan1Failed, I/O and/or DNS", "Fan<*>Failed, I/O and/or DNS"),
        ("from 10.0.0.1:80, fe80::1:2 and aa:bb:cc:dd:ee:ff", "from <*> and <*>"),
        ("open /var/log/a.log: denied", "open <*>: denied"),
        (r"read C:\Users\x\a.txt or etc/app.conf.", "read <*> or <*>."),
        ("mail a@example.com via smtp.example.org at https://x.y/z?a=b", "mail <*> via <*> at <*>"),
        ("job 123e4567-e89b-abcd-a456-426614174000 blk_-42 is 0xFF as k3j4x9", "job <*> blk_<*> is <*> as <*>"),
        ("用户123登录\n  at line two", "用户<*>登录"),
        ("login  by alice", "login by <*>"),
    ],
)
def test_templates(message, template):
    log = epimine.read({"time": [1], "message": [message]}, templates=True, mask="alice|bob")
    assert log.type_names == [template]


@pytest.mark.parametrize("version", ["0.1", None])
def test_messages_that_differ_in_digits_share_their_work_and_keep_their_types(version):
    chance = random.Random(0)
    parts = [*"0123456789" * 2, *"xXaf.:-/ T", "0x", "é", "ms", "Mar ", "a.com", "\x1b[1m", "\n", "bcdfgh"]
    messages = ["up " + "".join(chance.choices(parts, k=chance.randrange(14))) for _ in range(5000)]
    table = {"time": range(len(messages)), "message": messages}
    # A mask that never matches has each message masked as it stands.
    logs = [epimine.read(table, templates=True, mask_version=version, mask=mask) for mask in (None, "@@")]
    assert logs[0].to_frame().rows() == logs[1].to_frame().rows()


def test_xes(events):
    expected = [("2024-03-01 08:00:00+00:00", "A & B", "c"), ("2024-03-01 10:00:00+00:00", "C", "c (2)")]
    assert events(XES, "a") == expected
    assert events(XES, "a.xes", where="org:resource=x") == expected[:1]
    for text, message in (
        (XES.replace("<log", '<!DOCTYPE log [<!ENTITY a "aa">]><log'), "DOCTYPE"),
        (XES.replace('<date key="time:timestamp" value="2024-03-01T10:00:00Z"/>', ""), "row 2: The time is empty"),
        (XES[:-20], "not well-formed"),
        ("<?xml version='1.0'?><html/>", "not XES"),
    ):
        with pytest.raises(EpimineError, match=message):
            events(text, "a.xes")


def test_spmf(events):
    named = "@CONVERTED_FROM_TEXT\n@ITEM=1=apple pie\n1 2|3\n\n# note\n2|5\n"
    assert events(named, "a.txt") == [("3", "apple pie"), ("3", "2"), ("5", "2")]
    assert epimine.read(io.BytesIO(named.encode())).rows.tolist() == [3, 3, 6]
    assert events("1 2\n3\n", input_format="spmf") == [("1", "1"), ("1", "2"), ("2", "3")]
    assert events("1 -1 2 -1 -2\n3 -1 -2\n", "a") == [("1", "1", "1"), ("2", "2", "1"), ("1", "3", "2")]
    with pytest.raises(EpimineError, match="row 2: The line '2 x"):
        events("1|1\n2 x|2\n", "a.txt")


def test_spmf_results():
    def written(*episodes):
        write_spmf(
            pl.DataFrame({"episode": episodes, "support": [7] * len(episodes)}, {"episode": str, "support": int}),
            file := io.BytesIO(),
        )
        return file.getvalue().decode().splitlines()

    lines = ["1 -1 2 3 -1 #SUP: 7", '"Link down" -1 "-1" -1 #SUP: 7', "1 2 #SUP: 7"]
    assert written("1 -> 2 & 3", 'Link down -> "-1"', "{1, 2}") == lines
    assert written() == []
    with pytest.raises(EpimineError, match="nested"):
        written("1 -> {2, 3}")


def test_tokens(events):
    text = "\ufeffStraße, cafe\u0301\r\n\r\n a_1 \r\n"
    assert events(text, tokens="words") == [("1", "strasse"), ("2", "café"), ("3", "a_1")]
    assert events(text, tokens="lines") == [("1", "Straße, café"), ("2", "a_1")]
    assert events(text, tokens="chars") == [(str(n), c) for n, c in enumerate("Straße, café a_1 ", 1)]
    assert events("> a quote\nand so on\n", tokens="chars")[0] == ("1", ">")
    assert events("\n", tokens="chars") == []
    with pytest.raises(EpimineError, match="encoding="):
        events(b"caf\xe9", tokens="words")


@pytest.mark.parametrize("size", [64, 200, 10**6])
def test_tokens_do_not_depend_on_where_blocks_end(size):
    def tokens(text, kind):
        found = list(batches(io.BytesIO(text.encode()), ReadOptions(tokens=kind), batch_bytes=size))
        groups = [batch.groups if batch.groups is not None else [None] * len(batch.rows) for batch in found]
        return [row for b, g in zip(found, groups, strict=True) for row in zip(g, b.times, b.types, strict=True)]

    chance = random.Random(size)
    records = {name: "".join(chance.choices("ACGT", k=k)) for name, k in (("x", 150), ("y", 0), ("x (2)", 90))}
    fasta = "".join(f">{name[0]} a long > description\n{bases[:70]}\n{bases[70:]}\n" for name, bases in records.items())
    assert tokens(fasta, "chars") == [(name, *base) for name in records for base in enumerate(records[name], 1)]
    words = chance.choices(["é", "whale", "a" * 30], k=100)
    text = " ".join(words).replace("é", "e\u0301")
    assert tokens(text, "words") == [(None, *word) for word in enumerate(words, 1)]
    assert tokens(text, "chars") == [(None, *char) for char in enumerate(" ".join(words), 1)]
