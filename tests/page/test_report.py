import html
import random
import re
import shlex
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from logs import log_of
from simulated_logs import WINDOW, crowded

import epimine
from epimine.cli.app import run
from epimine.page.activity import TimeAxis
from epimine.page.findings import finding_of
from epimine.page.follows import follow_map
from epimine.page.labels import Labels
from epimine.significance.group_times import GroupTimes

ALARMS = Path(__file__).parents[2] / "examples" / "alarms.csv"


def text_of(page):
    body = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def section_of(page, name):
    return text_of(re.search(rf'<section id="{name}".*?</section>', page, re.S)[0].replace("<t", " <t"))


def typed_command(page):
    return html.unescape(re.sub("</?span>", "", re.search(r'<pre id="command">(.*?)</pre>', page, re.S)[1]))


def command_in(page):
    return shlex.split(typed_command(page))


def finding_in(log, episode, window):
    figures = {"episode": episode, "window": window}
    return finding_of(log, GroupTimes(log, None), TimeAxis(log, *log.event_span()), figures)


def bursts(seed, ties="unordered"):
    """In each group b follows some events of a, and a often comes in bursts, all of which b follows."""
    rng, events = random.Random(seed), []
    for group in "gh":
        for start in rng.sample(range(0, 40_000, 100), 150):
            is_burst = rng.random() < 0.3
            events += [(group, start + step, "a") for step in range(6 if is_burst else 1)]
            if is_burst or rng.random() < 0.3:
                events.append((group, start + rng.randrange(12), "b"))
    rng.shuffle(events)
    return events, log_of(events, ties=ties)


@pytest.fixture(scope="module")
def demo():
    log = epimine.read(ALARMS, by="site")
    return log, epimine.report(log).html


def test_the_page_opens_with_what_was_read_and_found():
    text = text_of(epimine.report(epimine.read(ALARMS, by="site"), window="5m").html)
    assert "Read 5,456 events of 19 types in 8 groups (by site)" in text
    assert "Mains failure, then Generator failed, then Battery low, then Site down 105 times in 8 groups" in text
    assert "Signal lost, then Frame errors and Link down in any order, then Traffic rerouted" in text
    assert "Warnings" not in text


def test_delays_groups_and_examples_are_those_of_the_matches():
    steps = [(0, "a"), (3, "c"), (7, "b"), (18, "d")]
    events = [(f"g{case % 4 == 0:d}", 100 * case + delay, name) for case in range(40) for delay, name in steps]
    finding = finding_in(log_of(events), "a -> {b, c} -> d", "30")
    assert [(str(delay.before), str(delay.after), delay.median) for delay in finding.delays] == [
        ("a", "{b, c}", 3),
        ("{b, c}", "None", 4),
        ("{b, c}", "d", 11),
    ]
    assert finding.groups == [("g0", 0.75), ("g1", 0.25)]
    assert finding.examples[0] == ("g1", "0", "rows\xa01, 3, 2, 4")
    assert finding.examples[-1] == ("g0", "3,900", "rows\xa0157, 159, 158, 160")


def test_warnings_stand_beside_baselines_with_the_incidents_missed():
    log = epimine.read(ALARMS, by="site")
    options = {"window": "5m", "target": "Link down", "horizon": "10m"}
    text = text_of(epimine.report(log, **options).html)
    rule = epimine.predict(log, **options).row(0, named=True)
    assert f"{rule['hits']} of {rule['alerts']}" in text
    assert "Baseline: always warning" in text
    assert "Baseline: best single event" in text
    assert "Notice given" in text
    time, site, line = re.search(r"Incidents missed.*?Found at (\S+ [\d:]{8})([A-Za-z]+)line (\d+)", text).groups()
    assert ALARMS.read_text().splitlines()[int(line) - 1] == f"{time.replace(' ', 'T')},{site},Link down"


def test_the_command_on_the_page_makes_the_same_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ALARMS, "my alarms.csv")
    log = epimine.read("my alarms.csv", by="site", where="site!=Harbour", start="2026-03-03", keep_columns="alarm")
    page = epimine.report(log, window=timedelta(minutes=5), top=3, target_where="alarm=Site down", horizon="10m")
    assert run(command_in(page.html)[1:]) == 0
    assert Path("report.html").read_text("utf-8") == page.html


@pytest.mark.skipif(not shutil.which("bash"), reason="the command is for a shell")
@pytest.mark.parametrize("separator", ["\t", "\x1f", "'"])
def test_the_command_survives_a_shell_whatever_the_separator(tmp_path, monkeypatch, separator):
    monkeypatch.chdir(tmp_path)
    rows = [("time", "event", "end"), *((f"{time}", "ab"[time % 2], f"{time + 3}") for time in range(9))]
    Path("log.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    log = epimine.read("log.txt", separator=separator, until="end", with_ends=True, min_duration=2, session_gap=50)
    page = epimine.report(log).html
    listing = subprocess.run(["bash", "-c", "printf '%s\\0' " + typed_command(page)], capture_output=True, check=True)
    assert run(listing.stdout.decode().split("\0")[1:-1]) == 0
    assert Path("report.html").read_text("utf-8") == page


def test_a_file_is_all_that_the_command_needs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("pumps.csv").write_text("time,event\n1,a\n2,b\n")
    for _ in range(2):
        assert run(["report", "pumps.csv"]) == 0
    assert f"Made by epimine {epimine.__version__}." in Path("pumps-report.html").read_text("utf-8")
    Path("pumps-report.html").write_text("<p>mine</p>")
    assert run(["report", "pumps.csv"]) == 2
    assert "is not a report" in capsys.readouterr().err
    assert Path("pumps-report.html").read_text() == "<p>mine</p>"


def test_without_a_window_each_episode_has_its_own_and_the_page_names_the_shared_one(demo):
    log, page = demo
    rows = epimine.summarize(log)
    assert set(rows["window"]) == {"90s", "5m"}
    assert "The map and the causes look within 5 min" in text_of(page)
    assert "163 times in 8 groups, each within 90 s" in text_of(page)
    assert [int(count) for count in re.findall(r'data-support="(\d+)"', page)] == rows["support"].to_list()


def test_causes_cascades_and_offenders_are_those_of_their_commands(demo):
    log, page = demo
    found = epimine.find_cascades(log, window="5m")
    links = found.model.to_frame()
    assert page.count('class="arrow"') == len(links)
    for cause, effect in links.select("cause", "effect").rows():
        assert f"{cause} {effect} " in section_of(page, "causes")
    largest = found.to_frame().filter(pl.col("types") > 1).sort("events", descending=True, maintain_order=True)
    first = largest.row(0, named=True)
    assert f"form {len(found.sizes):,} cascades" in section_of(page, "cascades")
    assert f"{first['root']} 1 line {first['cascade'] + 1}" in section_of(page, "cascades")
    assert "Door open 1,198 22% 8 28 704" in section_of(page, "offenders")


def test_sections_that_cannot_be_made_give_the_reason():
    table = pl.read_csv(ALARMS).head(1500).with_columns(end="time")
    assert "left out. --window inf" in section_of(epimine.report(epimine.read(table), window="inf").html, "causes")
    page = epimine.report(epimine.read(table, time="time", by="site", until="end", with_ends=True), window="5m").html
    assert "Leave out --with-ends" in section_of(page, "cascades")
    assert "Duration Fleeting Standing Unended" in section_of(page, "offenders")


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
def test_the_map_counts_every_event(ties):
    events, log = bursts(0, ties)
    firsts = [(group, time, row) for row, (group, time, name) in enumerate(events) if name == "a"]
    seconds = [(group, time, row) for row, (group, time, name) in enumerate(events) if name == "b"]

    def followed(counts_in_a_tie):
        return sum(
            any(g == h and (0 < u - t < 10 or (u == t and counts_in_a_tie(r, s))) for h, u, s in seconds)
            for g, t, r in firsts
        )

    link = follow_map(GroupTimes(log, 10), set()).links[log.type_codes["a"], log.type_codes["b"]]
    assert link.events == len(firsts)
    assert link.followed == followed(lambda first, second: ties == "unordered" or first < second)
    assert link.followed_later == followed(lambda first, second: ties == "row-order" and first < second)
    assert link.nearby == 0


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
@pytest.mark.parametrize("episode", ["{a, b}", "a -> a", "a -> {a, b}"])
def test_where_an_episode_occurs_is_told_of_the_occurrences_in_its_support(ties, episode):
    events, log = bursts(1, ties)
    supports = {}
    for group in "gh":
        part = log_of([event for event in events if event[0] == group], ties=ties)
        supports[group] = epimine.count(part, episode, window=10, measure="disjoint")["support"][0]
    shares = {group: support / sum(supports.values()) for group, support in supports.items()}
    assert dict(finding_in(log, episode, "10").groups) == shares


def test_an_occurrence_in_several_files_has_file_and_line(tmp_path):
    (tmp_path / "one.csv").write_text("# a title\ntime,event\n1,c\n2,a\n")
    (tmp_path / "two.csv").write_text("time,event\n3,b\n\n4,c\n")
    log = epimine.read([tmp_path / "one.csv", tmp_path / "two.csv"])
    assert finding_in(log, "a -> b -> c", "5").examples[0].place == "one.csv line\xa04; two.csv lines\xa02, 4"


def test_a_target_with_no_useful_rule_has_a_verdict_and_its_misses():
    page = epimine.report(epimine.read(ALARMS, by="site"), target="Config changed", horizon="10m").html
    top = text_of(re.search("<header>.*?</header>", page, re.S)[0])
    assert "No useful rule was found." in top
    missed = int(re.search(r"(\d+) later incidents had no warning", top)[1])
    assert section_of(page, "warnings-1").count(" line ") == min(missed, 60) > 0
    assert "F1 joins precision and recall" in page


def test_a_useful_rule_is_told_with_its_notice():
    text = text_of(epimine.report(epimine.read(ALARMS, by="site"), target="Site down", horizon="10m").html)
    assert "A useful rule was found." in text
    assert "The one event Generator failed is enough. The median notice was 2.9 min." in text


@pytest.mark.parametrize("length", [18, 32, 60])
def test_labels_leave_out_what_names_share(length):
    shared = "nova.compute.manager [req-<*> <*> <*> - - -] [instance: <*>] of the second region's rack"
    endings = ["VM Started", "VM Paused", "VM Paused twice", "Took <*> to build", "Took <*> to spawn"]
    names = [f"{level} {shared} {ending}" for level in ("INFO", "WARN") for ending in endings]
    names += ["short", "W" * 3000 + "a", "W" * 3000 + "b"]
    labels = [Labels(names).of(name, length) for name in names]
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= length
    assert all(word in labels[0] for word in ("INFO", "Started"))
    assert "short" in labels


def test_plain_durations_have_units():
    page = epimine.report(bursts(0)[1], window=10).html
    assert re.search(r"Lasts [\d.]+ time units", text_of(page))
    assert re.search(r"a b [\d>]+% \d+ time units?", section_of(page, "causes"))


def test_a_notebook_shows_the_page_in_a_frame():
    page = epimine.report(log_of([("g", 1, "a")]), window=5)
    assert html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"></iframe>', page._repr_html_())[1]) == page.html
    assert command_in(page.html)[:3] == ["epimine", "report", "FILE"]


def test_empty_results_say_so():
    events = [("g", 1, "a"), ("g", 2, "b")]
    assert "No types occur together" in text_of(epimine.report(log_of(events), window="inf").html)
    assert "No events were read" in text_of(epimine.report(log_of(events, start=10), window=5).html)


def test_the_page_stays_small_with_many_long_names():
    table = crowded(0, events=60_000).with_columns(pl.col("type") + " and so on" * 50)
    page = epimine.report(epimine.read(table, time="time", event="type", by="group"), window=WINDOW).html
    assert page.count("<article") == 20
    assert page.count('<tr data-types="') >= 150
    assert "Causes and cascades are left out. With " in page
    assert len(page.encode()) < 2_000_000


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        (["-o", "log.csv"], "would replace the log"),
        (["-o", "nowhere/r.html"], "no folder"),
        (["-o", "r.html", "--target", "Site down"], "--horizon"),
        (["-o", "r.html", "--horizon", "5m"], "--target"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, monkeypatch, capsys, options, mend):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ALARMS, "log.csv")
    assert run(["report", "log.csv", "--window", "5m", *options]) == 2
    assert mend in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [ALARMS.read_bytes()]
