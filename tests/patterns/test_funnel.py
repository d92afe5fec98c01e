import random

import pattern_reference as reference
import pytest
from logs import call
from random_logs import events_of, random_log

import epimine
from epimine.cli.app import run


def test_funnels_agree_with_the_reference():
    for seed in range(60):
        rng = random.Random(seed)
        events, (texts, options) = random_log(rng, 26, "ABC", groups=4), reference.random_question(rng, 3)
        del options["measure"]
        for text in [*texts, " -> ".join(rng.choices("ABC", k=3))]:
            table = call(epimine.funnel, events, text, **options)
            assert table.select("groups", "delay").rows() == reference.funnel(events, text, **options), (seed, text)


def test_shares_and_the_row_of_a_last_absence():
    events = events_of("A@0 B@2 D@3 | A@0 A@1 C@5 | A@0 | A@0 X@50")
    assert call(epimine.funnel, events, "A -> C | B -> !E -> !D", window=10).rows() == [
        ("A", 4, 1.0, 1.0, None),
        ("B | C", 2, 0.5, 0.5, 3.0),
        ("!D -> !E", 1, 0.5, 0.25, None),
    ]
    assert call(epimine.funnel, events, "A -> E -> B", window=10)["conversion"].to_list() == [1.0, 0.0, None]


def test_earlier_steps_are_as_late_as_they_can_be():
    table = call(epimine.funnel, events_of("A@0 B@1 B@4 C@6 B@7 C@8"), "A -> B -> C", window=10)
    assert table["delay"].to_list() == [None, 1, 2]


def test_a_parallel_step_is_refused():
    with pytest.raises(epimine.EpimineError, match="one after another"):
        call(epimine.funnel, events_of("A@0"), "A -> {B, C}", window=10)


def test_only_the_readable_table_has_bars(tmp_path, capfd):
    (tmp_path / "log.csv").write_text(
        "user,time,event\n1,2024-01-01 10:00,A\n1,2024-01-01 10:05,B\n2,2024-01-01 11:00,A\n"
    )
    command = ["funnel", str(tmp_path / "log.csv"), "--by", "user", "--episode", "A -> B", "--window", "1h"]
    assert run(command) == 0
    assert [line.count("█") for line in capfd.readouterr().out.splitlines()[-2:]] == [30, 15]
    assert run([*command, "--format", "csv"]) == 0
    assert capfd.readouterr().out == "step,groups,conversion,overall,delay\nA,2,1.0,1.0,\nB,1,0.5,0.5,300.0\n"
