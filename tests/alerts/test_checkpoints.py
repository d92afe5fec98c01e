"""The stored samples of each version of the watch checkpoint.

`python tests/alerts/test_checkpoints.py FILE` writes a sample with the epimine that it imports. Write one again only
while its version is unreleased. checkpoint-v1-raw.bin came from 0.1.1, and checkpoint-v1.bin from before clock jumps
were guarded against.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import epimine

HERE = Path(__file__).parent
RULES = {"episode": "open -> fail", "window": "9s", "horizon": "20s", "target": "down", "by": "unit"}
OPTIONS = RULES | {"pattern": r"(?P<time>\S+) (?P<unit>\S+) (?P<message>.*)"}


def lines_of(*events):
    return "".join(f"2024-03-01T10:00:{event}\n" for event in events)


# It leaves a muted rule, an incident, a partial match, and a group with a stray time.
BEFORE = lines_of(
    *("01 muted open", "02 muted fail", "03 broken down", "04 partial open", "04 stray open", "59 stray other")
)
AFTER = lines_of(
    *("05 muted open", "06 muted fail", "06 broken open", "07 broken fail", "08 partial fail", "09 stray fail"),
    *("10 tied open", "10 tied fail"),
)


def write_sample(path):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.log").write_text(BEFORE)
        assert len(list(epimine.watch(Path(folder, "app.log"), checkpoint=Path(folder, "state"), **OPTIONS))) == 1
        shutil.copy(Path(folder, "state"), path)


def groups_alerted(folder, **options):
    return [
        alert["group"] for alert in epimine.watch(folder / "app.log", checkpoint=folder / "state", **OPTIONS | options)
    ]


@pytest.mark.parametrize(
    ("sample", "ties", "groups"),
    [("v1-raw", "unordered", ["partial", "stray"]), ("v2", "row-order", ["partial", "stray", "tied"])],
)
def test_a_sample_opens_whole_and_keeps_its_tie_rule(tmp_path, caplog, sample, ties, groups):
    shutil.copy(HERE / f"checkpoint-{sample}.bin", tmp_path / "state")
    (tmp_path / "app.log").write_text(BEFORE + AFTER)
    with pytest.raises(epimine.EpimineError, match="other ties="):
        groups_alerted(tmp_path, ties="row-order" if ties == "unordered" else "unordered")
    assert groups_alerted(tmp_path) == groups
    assert (tmp_path / "state").read_bytes().startswith(b"epimine watch checkpoint 2\n")
    assert groups_alerted(tmp_path, ties=ties) == []
    assert [text for text in caplog.messages if not text.startswith("Compiling")] == []


def test_version_1_keeps_what_debounce_has_seen(tmp_path):
    """0.1.1 wrote the sample from BEFORE, with debounce="5s"."""
    shutil.copy(HERE / "checkpoint-v1-debounced.bin", tmp_path / "state")
    later = lines_of("05 partial other", "08 partial open", "14 partial fail", "20 partial open", "21 partial fail")
    (tmp_path / "app.log").write_text(BEFORE + later)
    alerts = epimine.watch(tmp_path / "app.log", checkpoint=tmp_path / "state", debounce="5s", **OPTIONS)
    assert [alert["time"].second for alert in alerts] == [21]


def test_the_sample_of_version_2_has_the_fields_that_are_written_today(tmp_path):
    def fields(value):
        return {key: fields(part) for key, part in value.items()} if isinstance(value, dict) else None

    write_sample(tmp_path / "state")
    stored, written = (
        json.loads(path.read_bytes().split(b"\n")[1]) for path in (HERE / "checkpoint-v2.bin", tmp_path / "state")
    )
    assert fields(stored["facts"]) == fields(written["facts"])
    assert [array[:2] for array in stored["arrays"]] == [array[:2] for array in written["arrays"]]


@pytest.mark.parametrize("name", ["app.log.1", "app.old"])
def test_version_1_finds_a_renamed_file_by_its_inode(tmp_path, name):
    from epimine.runtime.stored import restore, store

    (tmp_path / "app.log.2").write_text(lines_of("00 old open", "01 old fail"))
    (tmp_path / name).write_text(BEFORE + lines_of("08 partial fail"))
    (tmp_path / "app.log").write_text(lines_of("09 stray fail"))
    facts, arrays = restore(HERE / "checkpoint-v1-raw.bin", "watch checkpoint", 1)
    facts["position"]["inode"] = (tmp_path / name).stat().st_ino
    store(tmp_path / "state", "watch checkpoint", 1, facts, arrays)
    assert groups_alerted(tmp_path) == ["partial", "stray"]


def test_the_earliest_sample_opens(tmp_path):
    """It was saved after the first two of these rows."""
    shutil.copy(HERE / "checkpoint-v1.bin", tmp_path / "state")
    options = {"episode": "A -> B -> C", "window": 9, "time": "time", "event": "type", "by": "group"}
    rows = iter([b"group,time,type\ng0,1,A\ng0,2,B\ng0,3,C\n"])
    (alert,) = epimine.watch(rows, checkpoint=tmp_path / "state", **options)
    assert [event["row"] for event in alert["events"]] == [1, 2, 3]


if __name__ == "__main__":
    write_sample(sys.argv[1])
