"""Times whose meaning depends on other rows or on a zone: missing years, clock changes and zone names."""

import json
import pickle
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.cli.app import run
from epimine.log.options import ReadOptions
from epimine.reading.times.reader import TimeReader
from epimine.reading.times.settled import Settled

PARIS = {"timezone": "Europe/Paris", "repeated_hour": "row-order"}
SYSLOG = "%b %d %H:%M:%S"


@pytest.fixture
def read_files(save):
    """Reads lists of times as files, and gives their dates in the order of the rows: in UTC if they have a zone."""

    def read_files(*files, **options):
        texts = ["time;event\n" + "".join(f"{time};E{row}\n" for row, time in enumerate(times)) for times in files]
        paths = [save(text, f"{place}.csv") for place, text in enumerate(texts)]
        times = epimine.read(paths, ties="row-order", **options).to_frame().sort("row")["time"]
        return times.to_physical().cast(pl.Datetime(times.dtype.time_unit)).to_list()

    return read_files


def daily(first, days):
    return [datetime.fromisoformat(first) + timedelta(days=day) for day in range(days)]


def without_years(dates):
    return [date.strftime(SYSLOG) for date in dates]


def dates(*texts):
    return list(map(datetime.fromisoformat, texts))


def test_two_hosts_logs_of_200_days_are_in_one_year(save):
    paths = [
        save("".join(f"{day:%b %d} 12:00:0{second} {host} p: {host}\n" for day in daily("2025-01-10", 200)), host)
        for second, host in ((1, "A"), (2, "B"))
    ]
    assert (
        epimine.count(epimine.read(paths, year=2025), "A -> B", window="1m", measure="disjoint")["support"].item()
        == 200
    )


@pytest.mark.parametrize(
    "files",
    [
        [("2025-01-10", 300), ("2025-01-02", 300)],
        [("2024-11-01", 250), ("2024-11-03", 250), ("2025-02-01", 9)],
        [("2025-01-10", 190), ("2025-07-19", 100), ("2025-01-10", 190)],  # two hosts, of which one rotates
        [("2024-12-20", 12), ("2025-01-01", 12)],
        [("2025-01-01", 12), ("2024-12-20", 12)],
        [("2023-03-01", 200), ("2023-09-17", 200), ("2024-04-04", 200), ("2024-10-21", 200)],
    ],
)
def test_a_file_follows_the_one_before_or_lies_beside_it(read_files, files):
    expected = [daily(*file) for file in files]
    got = read_files(*map(without_years, expected), year=expected[0][0].year)
    assert got == [date for file in expected for date in file]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([without_years(daily("2025-01-01", 365))] * 2, "may be in 2025 or 2026"),
        ([without_years(daily("2025-01-10", 200)) * 2], "row 201.* its year cannot be told"),
        ([["Nov 02 08:00:00", "Jul 20 09:00:00"]], "row 2.* each year's rows apart"),
        ([["Feb 28 08:00:00", "Feb 29 09:00:00"]], "without 29 February"),
    ],
)
def test_a_year_that_cannot_be_told_is_refused(read_files, files, message):
    with pytest.raises(EpimineError, match=message):
        read_files(*files, year=2025)


def test_a_year_that_is_given_is_not_asked_for(events):
    log = "[11.02 08:00:00] app - opened\n[07.20 09:00:00] app - opened\n"
    with pytest.raises(EpimineError, match="Sort the rows") as error:
        events(log, "a.log", pattern=r"^\[(?P<time>.*)\] (?P<message>.*)", time_format="%m.%d %T", year=2024)
    assert "--year" not in str(error.value)


AUTUMN = [f"2026-10-25 02:{clock}" for clock in ("10:00", "30:20", "59:50", "00:05", "30:00")]


@pytest.mark.parametrize(
    "files",
    [
        [["2026-03-29 01:59:50", "2026-03-29 03:00:05", *AUTUMN]],
        [["2024-11-03 01:10:01", "2024-11-03 01:10:00", "2024-11-03 01:45:00", "2024-11-03 01:05:00"]],
        [["07/04/2024 02:59", "07/04/2024 02:01", "13/04/2024 02:01"]],
        [AUTUMN[:3], AUTUMN[3:]],
        [AUTUMN[::-1]],  # newest first
        [["2026-11-01 09:00:00", *AUTUMN[::-1], "2026-10-01 09:00:00"], ["2026-01-02 10:00"]],
        [AUTUMN, ["2026-01-02 10:00", "2026-01-01 10:00"]],
        [["Oct 25 02:50:00", "Oct 25 02:05:00"]],  # in a year that is only guessed, any day may be a Sunday
    ],
)
def test_an_unmarked_clock_change_is_refused(read_files, files):
    with pytest.raises(EpimineError, match=r"clocks go back.*timezone='UTC'"):
        read_files(*files)
    assert len(read_files(*files, timezone="UTC")) == sum(map(len, files))


@pytest.mark.parametrize(
    "times",
    [
        ["2026-10-24 02:50", "2026-10-24 02:05"],  # a Saturday
        ["2026-06-28 02:50", "2026-06-28 02:05"],
        ["2026-10-25 14:50", "2026-10-25 14:05"],
        [*AUTUMN, "2026-10-01 00:00"],  # in no order
        ["2026-10-25 03:00", "2026-10-25 02:00", "2026-10-25 01:00"],  # newest first
        [*AUTUMN[::-1], "2026-12-01 00:00"],  # in no order
        ["2026-10-25 01:00", "2026-10-25 01:45", "2026-10-25 02:30"],  # oldest first
    ],
)
def test_other_steps_back_are_taken_as_they_stand(read_files, times):
    assert sorted(read_files(times)) == sorted(dates(*times))


def test_the_advice_for_an_unmarked_change_reads_a_file_that_begins_with_its_newest_row(read_files):
    start = datetime(2026, 10, 24, 22, tzinfo=UTC)
    night = [start + timedelta(minutes=7 * step) for step in range(50, 0, -1)]
    local = [f"{time.astimezone(ZoneInfo('Europe/Paris')):%F %T}" for time in night]
    with pytest.raises(EpimineError, match="from 2026-10-25 02:55:00 to 2026-10-25 02:02:00"):
        read_files(local)
    assert read_files(local, **PARIS) == [time.replace(tzinfo=None) for time in night]


def test_each_device_has_its_own_two_passes(read_files):
    start = datetime(2026, 10, 24, 22, tzinfo=UTC)
    night = [start + timedelta(minutes=7 * step) for step in range(50)]
    night.insert(20, night[19] - timedelta(seconds=2))  # two threads swap their rows
    local = [f"{time.astimezone(ZoneInfo('Europe/Paris')):%F %T}" for time in night]
    expected = [time.replace(tzinfo=None) for time in night]
    assert read_files(local, local, **PARIS) == read_files(local * 2, **PARIS) == expected * 2
    assert read_files(local[:24], local[24:30], local[30:], **PARIS) == expected
    local, expected = local[::-1], expected[::-1]
    assert read_files(local, local, **PARIS) == read_files(local * 2, **PARIS) == expected * 2
    assert read_files(local[:20], local[20:], **PARIS) == expected
    assert read_files(local[30:], local[:30], **PARIS) == expected[30:] + expected[:30]


@pytest.mark.parametrize("seed", range(40))
def test_newest_first_in_pieces_is_read_rightly_or_refused(seed):
    chance = random.Random(seed)
    start = datetime(2026, 10, 24, 23, 30, tzinfo=UTC) + timedelta(minutes=chance.randrange(80))
    night = [start + timedelta(minutes=9 * step) for step in reversed(range(chance.randrange(13, 25)))]
    local = pl.Series([f"{time.astimezone(ZoneInfo('Europe/Paris')):%F %T}" for time in night])
    for size in (1, 3, 7, 100):
        reader = TimeReader(ReadOptions(**PARIS), lambda note: None)
        found = [tick for at in range(0, len(local), size) for tick in reader.read(local[at : at + size], False, 0)[0]]
        try:
            reader.finish()
        except EpimineError:
            assert size < 100
            assert local[0] < "2026-10-25 03"  # only if it begins within the hour
        else:
            assert found == [time.timestamp() for time in night]


def test_newest_first_is_refused_where_earlier_pieces_were_misjudged():
    reader = TimeReader(ReadOptions(**PARIS), lambda note: None)
    for clocks in (["02:20", "02:10"], ["02:50", "02:30", "01:50"]):
        reader.read(pl.Series([f"2026-10-25 {clock}" for clock in clocks]), False, 0)
    with pytest.raises(EpimineError, match="begin with the newest"):
        reader.finish()


@pytest.mark.parametrize(
    ("time", "zone", "utc"),
    [
        ("2013-07-01 12:00:00 MSK", "Europe/Moscow", "2013-07-01 08:00"),
        ("2015-07-01 12:00:00 MSK", "Europe/Moscow", "2015-07-01 09:00"),
        ("2010-07-01 12:00:00 MSD", "Europe/Moscow", "2010-07-01 08:00"),
        ("2016-07-01 12:00:00 KST", "Asia/Pyongyang", "2016-07-01 03:30"),
        ("2024-11-03 01:30:00 CST", "America/Chicago", "2024-11-03 07:30"),
        ("2024-07-01 12:00:00 CET", "Europe/Paris", "2024-07-01 11:00"),
        ("2024-04-07 02:00:01 NZST", None, "2024-04-06 14:00:01"),
        ("2024-03-14 15:09", "+05:30", "2024-03-14 09:39"),
        ("2024-03-14 15:09", "UTC-3:30", "2024-03-14 18:39"),
        ("2024-03-14 15:09", "GMT+2", "2024-03-14 13:09"),
        ("2024-03-14 15:09", "-1300", "2024-03-15 04:09"),
        ("1980-03-14 15:09", "+0545", "1980-03-14 09:24"),
    ],
)
def test_zone_names_and_offsets(read_files, time, zone, utc):
    assert read_files([time], timezone=zone, start=time) == dates(utc)


def test_a_fixed_offset_is_shown(events):
    assert events("time,event\n2024-03-14 15:09,A\n", timezone="+05:30") == [("2024-03-14 15:09:00+05:30", "A")]


def test_a_name_that_both_passes_bear_tells_nothing(read_files):
    with pytest.raises(EpimineError, match="repeated_hour="):
        read_files(["2014-10-26 01:30 MSK"], timezone="Europe/Moscow")


@pytest.mark.parametrize(
    "times",
    [
        ["2016-12-31T23:59:59.9Z", "2016-12-31T23:59:60.7Z", "2017-01-01T00:00:00.2Z"],
        ["2017-01-01 05:29:58+05:30", "2017-01-01 05:29:60+05:30", "2017-01-01 05:30:00+05:30"],
    ],
)
def test_a_leap_second_is_before_midnight(read_files, times):
    before, leap, after = read_files(times)
    assert before < leap < datetime(2017, 1, 1) <= after


COLUMNS = [
    (["Dec 30 10:00:00", "Dec 31 10:00:00", "Jan  1 10:00:00", "Mar  1 10:00:00", "Dec  1 10:00:00"], {"year": 2023}),
    (["13/04/2024", "03/05/2024", "04/05/2024", "05/06/2024"], {}),
    (["0,5", "998,5", "1.001", "1.200"], {}),
    (["2024-01-01T10:00Z", "2024-01-02T10:00+01:00"], {}),
    (AUTUMN, PARIS),
    (AUTUMN, {}),
]


def read_on(times, options, settled=None):
    reader = TimeReader(ReadOptions(**options), lambda note: None, settled)
    ticks, flaws, *_ = reader.read(pl.Series(times), False, 0)
    assert not flaws.any()
    return [tick * reader.clock.tick for tick in ticks.tolist()], reader.settled


@pytest.mark.parametrize(("times", "options"), COLUMNS)
def test_a_reader_goes_on_from_a_stored_record(times, options):
    for cut in range(1, len(times)):
        head, settled = read_on(times[:cut], options)
        stored = Settled.from_json(json.loads(json.dumps(settled.to_json())))
        assert stored == settled == pickle.loads(pickle.dumps(settled))
        tail, settled = read_on(times[cut:], options, stored)
        assert (head + tail, settled) == read_on(times, options)


def test_parts_merge_only_if_one_reader_would_agree():
    def merged(*parts, **options):
        return Settled.merged([read_on(part, options)[1] for part in parts])

    chance = random.Random(3)
    days = [f"{chance.randrange(13, 29)}/{chance.randrange(1, 13)}/2024" for _ in range(30)]
    assert merged(days[:9], days[9:]) == read_on(days, {})[1]
    assert merged(["0,5"], ["7"]).options == {"decimal_mark": "comma"}
    assert merged(["13/04/2024"], ["04/14/2024"]) is None
    assert merged(["0,5"], ["1.001"]) is None
    assert merged(["2024-01-01"], ["7"]) is None
    assert merged(["Dec 31 10:00:00"], ["Jan  1 10:00:00"]) is None
    assert merged(AUTUMN[:3], AUTUMN[3:]) is None
    assert merged(AUTUMN[:3], AUTUMN[3:], **PARIS) is None


def test_the_command_does_not_round_a_year(save, capsys):
    path = str(save("Mar 14 09:00:01 a p: A\n", "a.log"))
    assert run(["inspect", path, "--year", "2024.5"]) == 2
    assert "--year must be a whole number" in capsys.readouterr().err
    assert run(["inspect", path, "--year", "2024"]) == 0
    assert "2024-03-14" in capsys.readouterr().out
