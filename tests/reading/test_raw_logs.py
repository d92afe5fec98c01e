"""The layouts of raw log lines, and the times in them."""

import io
import random

import pytest

import epimine
from epimine import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches


@pytest.fixture
def log(events):
    return lambda *lines, **options: events("".join(f"{line}\n" for line in lines), "app.log", **options)


def types(found):
    return [event[1] for event in found]


def rows_in_blocks(text, size):
    found = batches(io.BytesIO(text.encode()), ReadOptions(), batch_bytes=size)
    return [row for batch in found for row in zip(batch.rows.tolist(), batch.types, strict=True)]


@pytest.mark.parametrize(
    "time",
    [
        "14/03/2024 1:00:01 pm",
        "14/03/2024 1:00:01PM",
        "3/14/2024 12:00:01 a.m.",
        "3/14/24, 1:00 P.M.",
        "Mar 14, 2024 3:09:26\u202fPM",
        "Thursday, March 14th, 2024 at 3:09 pm EST",
        "14 MARCH 2024 15:09:26",
        "14-Mar-24 15:09:26",
        "2024-Mar-14 15:09:26.5",
        "2024年3月14日 15:09:26",
        "20240314T150926Z",
        "20240314-15:09:26.123",
        "2024-03-14_15-09-26",
        "2024-03-14t15:09:26z",
        "2024-03-14 15:09:26 +03",
        "2024-03-14 15:09:26 UTC+2",
        "2024-03-14 15:09:26 NZDT",
        "2024-03-14 15:09:26.5 +0100 CET",
        "2024-03-14T15:09:26+01:00[Europe/Paris]",
        "Thu Mar 14 15:09:26 AKDT 2024",
        "Thu Mar 14 2024 15:09:26 GMT+0100 (Central European Standard Time)",
    ],
)
@pytest.mark.parametrize("line", ["{} Pump off", "[{}] Pump off", "{}: INFO Pump off", "gw-1 {} Pump off"])
def test_lines_and_tables_read_a_time_alike(events, log, time, line):
    options = {"date_order": "dmy" if time.startswith("14") else "mdy"}
    assert log(line.format(time), **options) == events(f"time\tevent\n{time}\tPump off\n", "a.tsv", **options)


@pytest.mark.parametrize("host", ["PMX01", "AMS-SW1", "pm-gw", "PM", "am.example.org", "UTC1", "MSK"])
def test_a_host_is_no_part_of_the_time(log, host):
    lines = [f"Mar 14 09:00:0{n} {name} sshd[1]: link down" for n, name in enumerate(["core1", host, host])]
    assert log(*lines, by="host", year=2024)[1] == ("2024-03-14 09:00:01", "link down", host)
    if host != "PM":
        assert log(lines[1], by="host", year=2024) == [("2024-03-14 09:00:01", "link down", host)]


@pytest.mark.parametrize("message", ["ESTOP pressed", "MSTP change", "EST reached", "PM due", "CAT fault", "am idle"])
def test_a_first_word_is_no_part_of_the_time(log, message):
    for messages in (["Guard open", message, message], [message, "Guard open", "Guard shut"]):
        expected = [(f"2024-03-14 09:00:0{n}", text) for n, text in enumerate(messages)]
        assert log(*map(" ".join, expected)) == expected


@pytest.mark.parametrize("line", ["{} {}", "[{}] {}", "{}: {}", "{} INFO {}", "gw-1 {} {}", "{} gw sshd[1]: {}"])
@pytest.mark.parametrize("stray", ["2:00:02 PM", "02:00:02 PM", "2:00:02 p.m.", "02:00:02\u202fPM"])
@pytest.mark.parametrize("before", [1, 300])
def test_a_stray_half_of_the_day_is_part_of_the_time(log, line, stray, before):
    clocks = [*["14:00:01"] * before, stray, "14:00:03", "14:00:04"]
    lines = [line.format(f"Mar 14 {clock}", "link down") for clock in clocks]
    found = log(*lines, year=2024)
    assert found[-3] == ("2024-03-14 14:00:02", found[0][1])
    if before == 1:
        text = "\n".join(lines) + "\n"
        assert rows_in_blocks(text, len(lines[0]) + 1) == rows_in_blocks(text, 10**6)


def test_words_of_times_and_of_messages_in_one_log(log):
    lines = {
        "14 2:00:02 AM up": ("14 02:00:02", "up"),
        "14 02:00:03 PM: suspend entry": ("14 02:00:03", "PM: suspend entry"),
        "14 02:00:04 up": ("14 02:00:04", "up"),
        "14 02:00:05 PM due": ("14 02:00:05", "PM due"),
        "14 10:00:00 up": ("14 10:00:00", "up"),
        "14 11:00:00 PM up": ("14 23:00:00", "up"),
        "14 23:30:00 PM due": ("14 23:30:00", "PM due"),
        "15 12:00:01 AM up": ("15 00:00:01", "up"),
    }
    found = log(*(f"2024-03-{line}" for line in lines))
    assert found == [(f"2024-03-{time}", message) for time, message in lines.values()]


@pytest.mark.parametrize("last", ["09:00:03 resumed", "13:00:03 PM: suspend exit"])
def test_most_messages_may_begin_with_pm(log, last):
    lines = ["09:00:01 PM: suspend entry", "09:00:02 PM: suspend exit", last]
    assert [" ".join(event)[11:] for event in log(*(f"2024-03-14 {line}" for line in lines))] == lines


def test_a_doubtful_half_of_the_day_is_mentioned():
    found = epimine.read(io.BytesIO(b"2024-03-14 06:00:00 up\n2024-03-14 09:00:00 PM due\n"))
    assert "PM due" in found.type_names
    assert "Took 'PM'" in " ".join(found.origin.notes)


@pytest.mark.parametrize("stray", ["13:00:02 UTC up", "15:00:02 +0200 up", "08:00:02 EST INFO up", "1:00:02 PM GMT up"])
def test_a_stray_zone_is_part_of_the_time(log, stray):
    lines = [f"2024-03-14 {line}" for line in ("14:00:01 up", stray, "14:00:03 up")]
    assert log(*lines, timezone="Europe/Paris")[1] == ("2024-03-14 14:00:02+01:00", "up")
    with pytest.raises(EpimineError, match="names an offset"):
        log(*lines)


def test_zone_names_tell_the_passes_of_an_hour_apart(log):
    lines = ["2024-04-07 02:59:58.123 NZDT [12] LOG:  start", "2024-04-07 02:00:01.123 NZST [12] LOG:  end"]
    assert log(*lines) == [
        ("2024-04-06 13:59:58.123000+00:00", "LOG: start"),
        ("2024-04-06 14:00:01.123000+00:00", "LOG: end"),
    ]
    with pytest.raises(EpimineError, match="timezone="):
        log("2024-03-14 09:00:00 IST up")


@pytest.mark.parametrize(
    ("start", "fraction"),
    [
        ("[1735725600]", ""),
        ("1735725600.25", ".250000"),
        ("1735725600250:", ".250000"),
        ("[1735725600000007]", ".000007"),
    ],
)
def test_seconds_since_1970(log, start, fraction):
    assert log(f"{start} HOST ALERT: web;DOWN") == [(f"2025-01-01 10:00:00{fraction}+00:00", "HOST ALERT: web;DOWN")]


def test_a_number_before_a_date_is_no_time(log):
    assert log("1735725600 2024-03-14 09:00:00 up") == [("2024-03-14 09:00:00", "up")]
    assert log("[1735725600] up", time_unit="s")[0][0].startswith("2025-01-01 10:00:00")


def test_logfmt(log):
    lines = [
        'level=info msg="link down" ts=2024-03-14T15:09:26Z caller=a.go:1',
        r'err="no level=info msg=x" level=error msg="link \"7\" up" ts=2024-03-14T15:09:27Z user=eve',
        "ts=2024-03-14T15:09:28Z level=warn action=retry",
        "2024-03-14T15:09:29Z ERROR handshake failed",
        "\tat a.go:7",
    ]
    assert types(log(*lines)) == ["link down", 'link "<*>" up', "action=retry", "handshake failed"]
    for event in (None, "msg", "message"):
        found = log(*lines, where="level=error", by="user", event=event)
        assert found == [("2024-03-14 15:09:27+00:00", 'link "<*>" up', "eve")]
    late = [lines[0]] * 300 + [lines[1]]
    assert len(log(*late, where="user=eve")) == 1
    with pytest.raises(EpimineError, match="no column 'usr'"):
        log(*lines, by="usr")
    with pytest.raises(EpimineError, match="row 2: The time is empty"):
        log(lines[0], "level=info msg=lost")


@pytest.mark.parametrize(
    "line",
    [
        'time="2025-01-01T10:00:00Z" level=info msg="link down" user=bob',
        'msg="link down" time=12ms at="2025-01-01 10:00:00 UTC"',
        't=1735725600.000 lvl=info message="link down"',
        'date=2025-01-01 time=10:00:00 devname="fw" msg="link down"',
    ],
)
def test_times_of_logfmt(log, line):
    assert log(line, timezone="UTC") == [("2025-01-01 10:00:00+00:00", "link down")]


def test_rfc_5424(log):
    start = "<34>1 2024-03-14T15:09:26Z gw app 1"
    data = ["-", r'[x@1 path="a[1\]" u="bob"]', r'[x@1 v="a\]b"][y@1 v="\"] "]', '[x@1 v="a[b"]', r'[x@1 v="\\"]']
    assert types(log(*(f"{start} ID1 {one} \ufefflink down" for one in data))) == ["link down"] * len(data)
    assert types(
        log(f'{start} LINK_UP [x@1 v="1"]', f"{start} LINK_DOWN -", f"{start} - -", f"{start} - - [db] up")
    ) == [*("LINK_UP", "LINK_DOWN", "(no message)", "[db] up")]
    lines = [f"{start} - - up", "<34>1 - gw app 1 ID2 - no clock yet"]
    with pytest.raises(EpimineError, match="row 2: The time is empty"):
        log(*lines)
    assert types(log(*lines, skip_bad_rows=True)) == ["up"]


@pytest.mark.parametrize("header", ["1 2024-03-14T15:09:26Z gw app 1 - -", "Mar 14 15:09:26 gw app[1]:"])
def test_syslog_level_is_that_of_the_priority(log, header):
    lines = [f"<11>{header} disk failed", f"<15>{header} error count", f"<187>{header} fan failed"]
    assert types(log(*lines, where="level=error")) == ["disk failed", "fan failed"]


def test_threads_stay_out_of_the_type(log):
    threads = ["main", "Event pump #1", "Signal Dispatcher", "pool-1-thread-2", "Peer[id=1]"]
    lines = [f"2025-02-03 10:00:00,100 WARN [{name}] com.acme.Net: Peer moved" for name in threads]
    lines += [f"2025-02-03 10:00:00,100 WARN [{name}] Peer moved" for name in threads[:2]]
    assert set(types(log(*lines))) == {"Peer moved"}


@pytest.mark.parametrize("field", [", {:<7} ", " [{}] ", " {}: ", " | {} | ", "\t{}\t", " {} "])
@pytest.mark.parametrize("levels", [["Info", "Error", "Warning"], ["info", "error", "warn"]])
def test_levels_in_any_case(log, field, levels):
    lines = [f"2025-02-03 10:00:00{field.format(level)}SVC stopped" for level in levels]
    assert log(*lines, by="level") == [("2025-02-03 10:00:00", "SVC stopped", level) for level in levels]


def test_a_message_may_begin_like_a_level(log):
    for messages in (
        ["Error opening file", "Warning light on"],
        ["Info panel", "Error light", "Door"],
        ["Error: no file", "Pump on", "Pump off"],
    ):
        assert types(log(*(f"2025-02-03 10:00:00 {message}" for message in messages))) == messages


@pytest.mark.parametrize(
    ("start", "client", "user"),
    [
        ("1.2.3.4 - night shift", "1.2.3.4", "night shift"),
        ("9.9.9.9, 10.0.0.1 - -", "9.9.9.9", "-"),
        ("9.9.9.9,10.0.0.1, 10.0.0.2 - a b c", "9.9.9.9", "a b c"),
        ("example.org:443 1.2.3.4 - night shift", "1.2.3.4", "night shift"),
        ("example.org localhost - -", "localhost", "-"),
        ("example.org fe80::1 ident bob", "fe80::1", "bob"),
    ],
)
def test_clients_of_access_logs(log, start, client, user):
    line = f'{start} [14/Mar/2024:15:09:23 +0100] "GET /b HTTP/1.1" 200 5 "-" "x"'
    assert log(line, by=["client", "user"])[0][1:] == ("GET /b 200", f"{client} / {user}")


def test_java_util_logging(log):
    lines = ["Mar 14, 2024 3:09:26 PM com.acme.Net poll", "WARNING: link down", "java.io.IOException: x", "\tat a.B"]
    lines += ["Mar 14, 2024 3:09:27\u202fPM com.acme.Net", "SCHWERWIEGEND: link up: YES: 3"]
    assert log(*lines, by=["logger", "level"]) == [
        ("2024-03-14 15:09:26", "link down", "com.acme.Net / WARNING"),
        ("2024-03-14 15:09:27", "link up: YES: <*>", "com.acme.Net / SCHWERWIEGEND"),
    ]
    text = "\n".join(lines * 3)
    for size in range(42, 130, 11):
        assert rows_in_blocks(text, size) == rows_in_blocks(text, 10**6)
    assert "has no end" in " ".join(epimine.read(io.BytesIO(f"{text}\n{lines[0]}".encode())).origin.notes)


def test_container_logs(log):
    texts = ["stdout F link down", "stderr F 2024-03-14 15:09:26,120 WARN link down", "stdout P one ", "stdout F line"]
    found = log(*(f"2024-03-14T15:09:26Z {text}" for text in texts), by="stream")
    assert [event[1:] for event in found] == [("link down", "stdout"), ("link down", "stderr"), ("one line", "stdout")]


@pytest.mark.parametrize("size", [64, 300, 10**6])
def test_parts_of_container_lines_are_joined_wherever_blocks_end(size):
    chance, lines, expected = random.Random(size), [], []
    begun = {"stdout": "", "stderr": ""}
    for row in range(1, 61):
        stream, tag, text = chance.choice(list(begun)), chance.choice("PF"), chance.choice("xyz")
        lines.append(f"2024-03-14T15:09:26Z {stream} {tag} {text}\n")
        begun[stream] += text
        if tag == "F":
            expected.append((row, begun[stream]))
            begun[stream] = ""
    assert rows_in_blocks("".join(lines), size) == expected


def test_punctuation_of_a_word_processor(log):
    line = "2024-03-14 15:10:02,500 ERROR [main] com.acme.Disk - can't write - disk is \u2018full\u2019"
    typeset = [line.replace(" - ", f" {dash} ").replace("'", "\u2019") for dash in "\u2013\u2014"]
    assert set(types(log(line, *typeset))) == {"can't write - disk is \u2018full\u2019"}
    assert types(log(typeset[0], pattern="^(?P<time>.{23}).*? \u2013 (?P<event>\\S+)")) == ["can\u2019t"]


def test_numbers_that_are_no_times(log):
    assert log("2024-03-14 13:00:02 -12 degrees") == [("2024-03-14 13:00:02", "<*> degrees")]
    with pytest.raises(EpimineError, match="row 3"):
        log("ts=1735725600 msg=a", "ts=1735725601 msg=b", "ts=17357256 msg=c")
    assert log("ts=2024-03-14T15:09:26Z time=12ms msg=a", by="time")[0][2] == "12ms"
