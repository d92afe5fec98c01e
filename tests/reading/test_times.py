"""Times are read exactly, or refused."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.log.clock import Clock
from epimine.reading.times.moments import tick_at


def read(times, **options):
    return epimine.read({"time": times, "event": ["A"] * len(times)}, ties="row-order", **options)


def exact(times, **options):
    """The times in the order given, in seconds since 1970 or as numbers."""
    log = read(times, **options)
    return [int(tick) * log.clock.tick for tick in log.times[np.argsort(log.rows)]]


def seconds(text):
    moment = datetime.fromisoformat(text)
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return Fraction(since // timedelta(microseconds=1), 10**6)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T15:09:26",
        " 2024/3/14 15:09:26.000 ",
        "14.03.2024 15:09:26",
        "14.3.2024, 15.09.26",
        "3/14/2024 3:09:26 PM",
        "3/14/24 3:09:26\u202fp.m.",
        "14-Mar-24 15:09:26",
        "14MAR2024:15:09:26",
        "Thursday, March 14th, 2024 at 3:09:26 pm",
        "Thu, 14 Mar 2024 15:09:26 GMT",
        "Thu Mar 14 10:09:26 EST 2024",
        "14/Mar/2024:16:09:26 +0100",
        "2024-03-14T20:39:26+05:30",
        "2024-03-14 12:09:26-03",
        "2024-03-14T16:09:26+01:00[Europe/Paris]",
        "2024-03-14 15:09:26 +0000 UTC",
        "20240314T150926Z",
        "20240314150926",
        "15:09:26 2024-03-14",
        "2024年3月14日 15:09:26",
    ],
)
def test_usual_spellings(text):
    assert exact([text]) == [seconds("2024-03-14 15:09:26")]


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %H:%M:%S,%f", "%m/%d/%Y %I:%M:%S.%f %p", "%a %B %d %Y %H:%M:%S.%f %z"],
)
def test_random_dates_read_back(layout):
    chance = random.Random(layout)
    moments = [
        (datetime(1000, 1, 2) + timedelta(microseconds=chance.randrange(28 * 10**16))).replace(
            tzinfo=timezone(timedelta(minutes=15 * chance.randrange(-48, 56))) if "%z" in layout else None
        )
        for _ in range(2000)
    ]
    texts, expected = [moment.strftime(layout) for moment in moments], [seconds(str(moment)) for moment in moments]
    assert exact(texts) == expected
    assert exact(texts, time_format=layout) == expected


@pytest.mark.parametrize(
    ("times", "options", "tick", "expected"),
    [
        (["1", "2.0", "-3", "1e3"], {}, 1, [1, 2, -3, 1000]),
        (["0.1", "0.3", "-0.5"], {}, "0.001", ["0.1", "0.3", "-0.5"]),
        ([0.1, 0.3, 1e-7], {}, "1e-9", ["0.1", "0.3", "1e-7"]),
        ([Decimal("1.000001")], {}, "1e-6", ["1.000001"]),
        ([2**63 - 1, -(2**63)], {}, 1, [2**63 - 1, -(2**63)]),
        (["1,5", "1.234,25", "1,234"], {}, "0.001", ["1.5", "1234.25", "1.234"]),
        (["1,234", "1,234,567", "12"], {}, 1, [1234, 1234567, 12]),
        (["1 234", "1,234"], {"decimal_mark": "comma"}, "0.001", [1234, "1.234"]),
        (["1.234"], {"decimal_mark": "comma"}, 1, [1234]),
        ([19, -1, 20], {"resolution": 10}, 10, [10, -10, 20]),
        ([0.1 + 0.2, 1.0], {"resolution": 0.3}, "0.3", ["0.3", "0.9"]),
        (["1700000000123"], {"time_unit": "ms"}, "0.001", ["1700000000.123"]),
        ([1700000000 * 10**9], {"time_unit": "ns"}, 1, [1700000000]),
        (["1970-01-01 00:00:01.123456789"], {}, "1e-9", ["1.123456789"]),
        (["1970-01-01 00:01:59.5"], {"resolution": timedelta(minutes=1)}, 60, [60]),
        (["25570,4166666667"], {"time_format": "excel"}, 1, [86400 + 36000]),
        (["700102 001"], {"time_format": "%y%m%d %f"}, "0.001", ["86400.001"]),
        ([timedelta(seconds=1.5)], {}, "0.001", ["1.5"]),
    ],
)
def test_ticks_are_exact(times, options, tick, expected):
    assert exact(times, **options) == list(map(Fraction, expected))
    assert read(times, **options).clock.tick == Fraction(tick)


def test_decimals_are_not_within_a_window_of_their_distance():
    log = epimine.read({"time": [0.1, 0.3], "event": ["A", "B"]})
    assert log.times[1] - log.times[0] == log.clock.ticks(0.2, "--window")


def test_the_whole_column_decides_day_or_month(events):
    for last, first in (("13/04/2024", "2024-04-03"), ("04/13/2024", "2024-03-04")):
        chunks = iter([b"time,event\n", b"03/04/2024,A\n", b"05/05/2024,B\n", f"{last},C\n".encode()])
        assert [time[:10] for time, _ in events(chunks)] == [first, "2024-05-05", "2024-04-13"]
    assert exact(["05/05/2024"]) == [seconds("2024-05-05")]
    assert exact(["03/04/05"], date_order="ymd") == [seconds("2003-04-05")]


def test_zones():
    paris = {"timezone": "Europe/Paris"}
    log = read(["2024-03-31 01:59:00", "2024-03-31 03:00:00", "2024-03-31T01:01:00Z"], **paris)
    assert (np.diff(log.times).tolist(), log.clock.timezone) == ([60, 60], "Europe/Paris")
    night = [f"2024-10-27 02:{minute}" for minute in (10, 50, 20, 55)]
    assert np.diff(exact(night, repeated_hour="row-order", **paris)).tolist() == [2400, 1800, 2100]
    assert exact(night[:1], repeated_hour="second", **paris) == [seconds("2024-10-27 01:10")]
    assert exact(["2024-01-01 05:30 IST"], timezone="Asia/Kolkata") == [seconds("2024-01-01")]
    typed = pl.Series([datetime(2024, 1, 1, 9)]).dt.replace_time_zone("Asia/Tokyo")
    assert (exact(typed), read(typed).clock.timezone) == ([seconds("2024-01-01")], "Asia/Tokyo")


def test_times_without_a_year_run_forward():
    times = ["Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58", "Feb 29 00:00:00", "Nov  1 00:00:00"]
    years = ["2023-12-31 23:59:59", "2024-01-01 00:00:01", "2023-12-31 23:59:58", "2024-02-29", "2024-11-01"]
    assert exact(times, year=2023) == list(map(seconds, years))


def test_bounds():
    log = read([1, 2, 3, 4], start=1.5, end="4")
    assert (log.times.tolist(), log.start, log.end) == ([2, 3], 2, 4)
    days = ["13/03/2024 10:00", "02/04/2024 10:00", "03/04/2024 10:00"]
    for start in (date(2024, 4, 2), "2024-04-02 10:00", "02/04/2024", np.datetime64("2024-04-01")):
        assert read(days, start=start, end=datetime(2024, 4, 3, 10)).rows.tolist() == [2]
    assert read([5000, 6000], time_unit="ms", start=5500).rows.tolist() == [2]
    assert read([5000, 6000], time_unit="ms", end="1970-01-01T00:00:06Z").rows.tolist() == [1]
    log = read(["2024-01-01T00:00:00Z"], timezone="Asia/Tokyo")
    assert tick_at("2024-01-01 09:00:00.5", "--split", log.clock, log.origin.options) == log.times[0] + 1


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["03/04/2024"], {}, "row 1: .* day first or month first.* date_order='dmy' or 'mdy'"),
        (["03/04/2024"], {"skip_bad_rows": True}, "date_order="),
        (["17/06/09 20:10"], {}, "date_order='dmy' or 'ymd'"),
        (["13/04/2024", "04/13/2024"], {"skip_bad_rows": True}, "row 2: .* cannot be read day first"),
        (["04/13/2024"], {"date_order": "dmy"}, "does not exist"),
        (["1,234", "999"], {}, "decimal_mark='point' or 'comma'"),
        (["1.5", "2,5"], {}, "decimal_mark="),
        (["2023-02-29"], {}, "does not exist"),
        (["2024-01-01 25:00"], {}, "does not exist"),
        (["2024-01-01 10:00 CST"], {}, "timezone="),
        (["2024-01-01 10:00", "2024-01-01 10:00Z"], {}, "row 2: .* timezone="),
        (["2024-03-31 02:30"], {"timezone": "Europe/Paris"}, "clocks skip"),
        (["2024-10-27 02:30"], {"timezone": "Europe/Paris"}, "repeated_hour="),
        (["2024-01-01"], {"timezone": "Paris"}, "not known"),
        (["9999-01-01 00:00:00.000000001"], {}, "out of range"),
        ([1700000000000], {"time_unit": "s"}, "out of range"),
        ([str(2**63)], {}, "64 bits"),
        ([0.1 + 0.2], {}, "nine decimals. Give resolution="),
        (["45352.4166666667"], {}, "time_format='excel'"),
        ([float("nan")], {}, "empty"),
        (["Feb 29 00:00:00"], {"year": 2023}, "year="),
        (["10512"], {"time_format": "%H%M%S"}, "does not fit"),
        (["24-01-02"], {"time_format": "%Y-%m-%d"}, "does not fit"),
        (["x"], {"time_format": "%Y-%m-%d %H:%m"}, "twice"),
        (["2024-01-01"], {"time_unit": "s"}, "time_unit="),
        (["2024-01-01"], {"resolution": 5}, "needs a unit"),
        ([1], {"resolution": "5s"}, "has a unit"),
        ([1], {"resolution": 0}, "resolution="),
        ([1], {"start": "2024-01-01"}, "start='2024-01-01' is not a number"),
        (["2024-01-01"], {"end": 5}, "end='5' is not a date"),
        (["2024-01-01"], {"end": "2024-01-02T00:00Z"}, "names an offset"),
        ([1], {"start": 2, "end": 2}, "not before"),
    ],
)
def test_refusals(times, options, message):
    with pytest.raises(EpimineError, match=message):
        read(times, **options)


def test_thousands_points_beside_semicolons_are_not_taken_for_decimals(events):
    with pytest.raises(EpimineError, match="decimal_mark="):
        events("time;event\n999;A\n1.200;B\n")
    assert events("time;event\n0.5;A\n1.200;B\n") == [("0.500", "A"), ("1.200", "B")]


def mutated(chance, samples, alphabet):
    text = list(chance.choice(samples))
    for _ in range(chance.randrange(4)):
        place = chance.randrange(len(text) + 1)
        text[place : place + chance.randrange(3)] = chance.choices(alphabet, k=chance.choice([0, 1, 1, 2, 30]))
    return "".join(text)


def accepted(parser, *arguments, **options):
    try:
        parser(*arguments, **options)
    except EpimineError:
        return False
    return True


def test_fuzzed_episodes_and_durations_raise_only_our_error():
    chance = random.Random(5)
    episodes = (mutated(chance, ['A -> {B, "c\\"d"} -> E & F'], '{},&"\\->A u\0\ud800é') for _ in range(5000))
    assert 0 < sum(accepted(epimine.parse, text) for text in episodes) < 5000
    durations = (mutated(chance, ["1h30m", "0.5", "1e3ms"], "0199.e-+smhµ \0٣") for _ in range(5000))
    assert 0 < sum(accepted(Clock(dated=chance.random() < 0.5).ticks, text, "-w") for text in durations) < 5000


def test_fuzzed_times_raise_only_our_error():
    chance = random.Random(6)
    samples = ["2024-03-14T15:09:26.5+01:00", "3/4/24 3:09 PM", "Mar 14 15:09:26", "1,234.5", "1e9", "20240314150926"]
    alphabet = "00199-/.,:+ TZeé\0٣%"
    choices = {
        "time_format": lambda: mutated(chance, ["%Y-%m-%dT%H:%M:%S%.f%z", "%b %d %T", "%j", "excel"], "%YmdfjyI(\\é"),
        "timezone": lambda: chance.choice(["America/New_York", "+01:00", "", "é"]),
        "time_unit": lambda: chance.choice(["s", "ns"]),
        "resolution": lambda: mutated(chance, ["1s", "0.5", "7"], "019.e"),
        "start": lambda: mutated(chance, samples, alphabet),
        "debounce": lambda: mutated(chance, ["1s", "7"], "019.e"),
    }
    good = 0
    for _ in range(1200):
        sample = [chance.choice(samples)]
        times = [mutated(chance, sample, alphabet) for _ in range(chance.choice([1, 3]))]
        options = {name: make() for name, make in choices.items() if chance.random() < 0.15}
        good += accepted(lambda *given, **more: read(*given, **more).describe(), times, skip_bad_rows=True, **options)
    assert 100 < good < 1200
