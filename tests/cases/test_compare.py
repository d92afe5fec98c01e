"""What `compare` finds, what it keeps quiet about, and how it takes the classes."""

import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from logs import log_of
from random_logs import columns_of
from simulated_cases import DIFFERENCES, WINDOWS, shuffled, simulated_cases

import epimine
from epimine import EpimineError
from epimine.cases import search
from epimine.cli.app import run

EXAMPLES = Path(__file__).parents[2] / "examples"
EVENTS, LABELS = simulated_cases(0, groups=80)


def rows_of(table):
    return table.select("episode", "window").rows()


@pytest.mark.parametrize("difference", DIFFERENCES)
@pytest.mark.parametrize("wrong_labels", [0, 0.1])
def test_a_difference_in_order_or_delay_is_the_first_row(difference, wrong_labels):
    for seed in range(3):
        events, labels = simulated_cases(seed, difference, wrong_labels=wrong_labels)
        found = epimine.comparison(log_of(events), labels=labels, window=WINDOWS)
        assert rows_of(found.to_frame())[0] in DIFFERENCES[difference][1]
        assert len(found.rows) <= 3
        assert found.scores.auc > 0.75 > found.scores.counts_auc
        assert found.scores.order_helps


@pytest.mark.parametrize("seed", [80, 939841195, 939841236])
def test_an_absence_that_fits_some_wrong_labels_by_chance_is_not_added(seed):
    events, labels = simulated_cases(seed, "delay", wrong_labels=0.1)
    assert rows_of(epimine.compare(log_of(events), labels=labels, window=WINDOWS)) == [("A -> B", "10")]


def test_shuffled_labels_give_no_row():
    events, labels = simulated_cases(1, groups=100, noise="C")
    log = log_of(events)
    tables = (epimine.compare(log, labels=shuffled(labels, seed), window=WINDOWS, max_size=2) for seed in range(100))
    assert sum(table.is_empty() for table in tables) >= 95


def grouped(sequences):
    return [(f"g{group}", time, name) for group, names in enumerate(sequences) for time, name in enumerate(names)]


def compare_sequences(labelled, **options):
    labels = {f"g{group}": label for group, (_, label) in enumerate(labelled)}
    return epimine.comparison(log_of(grouped(names for names, _ in labelled)), labels=labels, window="inf", **options)


@pytest.mark.parametrize(
    ("first", "others", "row"),
    [
        (["AAA"], ["AA", "A"], "A -> A -> A"),
        (["ABA", "ABABA"], ["ABAB", "ABABAB", "ABAAB"], "A -> !B"),
        (["ABCABC"], ["ABCACB"], "C -> B -> C"),
    ],
)
def test_rows_have_repeats_and_absences(first, others, row):
    found = compare_sequences([*((names, True) for names in first), *((names, False) for names in others)] * 40)
    table = epimine.features(found.log, [row, found.rows[0].episode], window="inf")
    assert len(found.rows) == 1
    assert table[:, 1].equals(table[:, -1]) or table[:, 1].equals(1 - table[:, -1])
    assert found.rows[0].episode.size <= epimine.parse(row).size


def test_an_episode_that_is_rare_overall_is_found_and_its_copies_are_not():
    rng = random.Random(0)
    labelled = [([*rng.choices("ABC", k=6), *"XYZ"[: 3 * (group < 40)]], group < 20) for group in range(3000)]
    labelled[20:40] = [([*names[:6], *"YXZ"], False) for names, _ in labelled[20:40]]
    assert rows_of(compare_sequences(labelled).to_frame()) == [("X -> Y", "inf")]


def test_it_is_said_when_order_adds_nothing():
    rng = random.Random(0)
    sequences = [rng.choices("ABCDEFGH", k=8) for _ in range(400)]
    found = compare_sequences([(names, ("A" in names) != (rng.random() < 0.05)) for names in sequences])
    assert rows_of(found.to_frame()) == [("A", "inf")]
    assert found.verdict()[-1].startswith("Order adds nothing to the counts of types")


def test_three_causes_get_a_simple_row_each():
    made = subprocess.check_output([sys.executable, EXAMPLES / "simulate_orders.py"], text=True)
    assert made == (EXAMPLES / "orders.csv").read_text()
    log = epimine.scan(EXAMPLES / "orders.csv", by="order")
    table = epimine.compare(log, label="outcome=returned", window=["3d", "inf"])
    assert [epimine.parse(text).size for text in table["episode"]] == [2, 2, 2]
    assert table.equals(epimine.compare(log, label="outcome=returned", window=["inf", "3d"], threads=1))
    assert epimine.compare(log, label="outcome=returned", window="inf", top=1).height == 1


@pytest.mark.parametrize("seed", range(4))
def test_changing_the_groups_kept_out_cannot_change_the_rows(seed):
    events, labels = simulated_cases(seed, "delay", wrong_labels=0.1)
    found = epimine.comparison(log_of(events), labels=labels, window=WINDOWS, seed=seed)
    kept_out = set(found.groups.filter("kept_out")["group"])
    # They get other labels, new types that give those away, and times that are later, finer and more.
    labels |= {group: not labels[group] for group in kept_out}
    events = [(group, float(time), name) for group, time, name in events if group not in kept_out]
    events += [(group, 10**6 + step / 2, f"{labels[group]} {step % 9}") for group in kept_out for step in range(30)]
    changed = epimine.comparison(log_of(events), labels=labels, window=WINDOWS, seed=seed)
    assert found.rows
    assert changed.to_frame().equals(found.to_frame())
    assert changed.scores != found.scores


def test_it_is_said_when_the_search_was_cut_short(monkeypatch):
    monkeypatch.setattr(search, "_FIXED_WORK", 1)
    monkeypatch.setattr(search, "_WORK_PER_EVENT", 0)
    assert "too many" in " ".join(epimine.comparison(log_of(EVENTS), labels=shuffled(LABELS, 0), window=9).verdict())


# The classes


def table_of(events, **columns):
    return pl.DataFrame(columns_of(events)).with_columns(**columns)


def scanned(table, **options):
    return epimine.scan(table, time="time", event="type", **({"by": "group"} | options))


def test_every_way_to_give_labels_gives_one_table(tmp_path):
    expected = epimine.compare(log_of(EVENTS), labels=LABELS, window="inf")
    assert rows_of(expected) == [("A -> B", "inf")]
    outcomes = pl.DataFrame({"group": list(LABELS), "lost": list(LABELS.values())})
    typed = "".join(f" {group};{'TRUE' if label else 'FALSE'}\r\n" for group, label in LABELS.items())
    (tmp_path / "typed.csv").write_text(f"\ufeffGroup;Lost\r\n{typed}{typed}unknown;TRUE\r\n")
    outcomes.filter("lost").write_parquet(tmp_path / "only-lost.parquet")
    for labels in (outcomes, outcomes.to_pandas(), tmp_path / "typed.csv", tmp_path / "only-lost.parquet"):
        assert epimine.compare(log_of(EVENTS), labels=labels, label="lost=true", window="inf").equals(expected)
    assert epimine.compare(log_of(EVENTS), labels=pd.Series(LABELS).astype(int), window="inf").equals(expected)
    on_one_row = (pl.col("type") == "A") & pl.col("group").replace_strict(LABELS)
    assert epimine.compare(scanned(table_of(EVENTS, lost=on_one_row)), label="lost=true", window="inf").equals(expected)
    later = [(group, time + 1000 * LABELS[group], name) for group, time, name in EVENTS]
    assert epimine.compare(log_of(later), at=500, window="inf").equals(expected)


def test_keys_may_be_numbers_and_tuples():
    table = table_of(EVENTS, number=pl.col("group").str.slice(1).cast(int), site=pl.lit("x"))
    for by, key in (("number", int), ("number", float), (["site", "number"], lambda text: ("x", int(text)))):
        labels = {key(group[1:]): label for group, label in LABELS.items()}
        assert rows_of(epimine.compare(scanned(table, by=by), labels=labels, window="inf")) == [("A -> B", "inf")]


def test_groups_without_a_label_are_left_out_with_a_note(caplog):
    table = pl.DataFrame({"group": list(LABELS), "lost": [None] * 5 + list(LABELS.values())[5:]})
    with_nan = pd.Series(dict(table.rows()), dtype=float)
    for options in ({"labels": dict(table[5:].rows())}, {"labels": with_nan}, {"labels": table, "label": "lost=true"}):
        caplog.clear()
        assert epimine.comparison(log_of(EVENTS), window="inf", **options).groups.height == 75
        assert "Left out 5 groups" in caplog.text


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
def test_an_event_that_gives_the_class_away_is_left_out_with_what_follows(ties):
    ends = [(group, 200, name) for group in LABELS if LABELS[group] for name in ("Lost", "Alarm")]
    events = [*EVENTS, *ends, *((group, 201, "Repair") for group, _, _ in ends), ("lost at once", 1, "Lost")]
    for log in (log_of(events, ties=ties), scanned(table_of(events), ties=ties)):
        found = epimine.comparison(log, label="type=Lost", window="inf")
        assert rows_of(found.to_frame()) == [("A -> B", "inf")]
        assert found.groups["label"].sum() == sum(LABELS.values()) + 1


def test_a_binned_column_is_part_of_the_type_and_so_is_left_out_too():
    events = [*EVENTS, *((group, 200, "Test") for group in LABELS)]
    level = pl.when(pl.col("type") == "Test").then(pl.col("group").replace_strict(LABELS).cast(int) * 70)
    log = scanned(table_of(events, level=level), bins="level=50")
    assert not any(">=50" in text for text in epimine.compare(log, label="level>=50", window="inf")["episode"])


FEW = {group: place < 9 for place, group in enumerate(LABELS)}
TWICE = pl.DataFrame({"group": [*LABELS, "g3"], "lost": [*LABELS.values(), not LABELS["g3"]]})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": dict.fromkeys(LABELS, True)}, "only one class: all of the 80"),
        ({"label": "type=Z"}, "only one class: none of the 80"),
        ({"labels": FEW}, "9 groups labelled true, and 71 others. Each class needs at least 10"),
        ({"labels": TWICE, "label": "lost=true"}, "'g3' contradict each other"),
        ({"labels": {"G1": True}}, "matches no group of the log. It has 'G1', where the log has groups such as 'g0'"),
        ({"labels": TWICE.clear(), "label": "lost=true"}, "matches no group"),
        ({"labels": TWICE, "label": "lsot=true"}, "no column 'lsot' for label="),
        ({"labels": TWICE.rename({"group": "id"}), "label": "lost=true"}, "no column 'group' for by="),
        ({"labels": {"g0": "yes"}}, "True or False"),
        ({"labels": list(LABELS.values())}, "mapping"),
        ({"labels": TWICE}, "also needs label="),
        ({"labels": LABELS, "label": "lost=true"}, "leave out label="),
        ({"at": 50}, "both sides.*period=.*session_gap="),
        ({"at": 50, "labels": LABELS}, "only one of them"),
        ({"label": "lost=true"}, "keep_columns"),
        ({}, "Say which groups"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(EpimineError, match=cause):
        epimine.compare(log_of(EVENTS), window="inf", **options)


def test_a_log_without_groups_is_refused():
    with pytest.raises(EpimineError, match=r"no groups.*by="):
        epimine.compare(scanned(table_of(EVENTS), by=None), at=50, window="inf")


def test_the_command_writes_data_alone_and_needs_no_scikit_learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table_of(EVENTS).write_csv("log.csv")
    pl.DataFrame({"group": list(LABELS), "lost": list(LABELS.values())}).write_csv("labels.csv")
    line = ["compare", "log.csv", "--by", "group", "--window", "inf", "--labels", "labels.csv", "--label", "lost=true"]
    without = "import sys; sys.modules.update(sklearn=None, scipy=None); from epimine.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", without, *line, "--format", "csv"], capture_output=True, text=True)
    assert done.stdout.startswith("episode,window,rate,other_rate,surprise,gain\nA -> B,inf,1.0,0.0,"), done.stderr
    assert "On 24 groups kept out, the rows reach AUC 1.000 and F1 1.000." in done.stderr
    assert run([*line, "-o", "labels.csv"]) == 2
    assert "would replace" in capsys.readouterr().err
