import gzip
import io
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
import stream_reference as reference

import epimine
from epimine import EpimineError, StreamCounter
from epimine.cli.app import run
from epimine.streams import cluster as on_cluster
from epimine.streams import feeding

HERE = Path(__file__).parent
EVENTS = [(rng.choice("ABC"), at // 2, rng.choice("gh")) for rng in [random.Random(0)] for at in range(40)]
TABLE = "time,event,site\n" + "".join(f"{at},{name},{group}\n" for name, at, group in EVENTS)
UNGROUPED = [(name, at, None) for name, at, _ in EVENTS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(TABLE)


def rows_of(capsys, line):
    assert run(["stream", *line.split(), "--format", "csv"]) == 0
    return pl.read_csv(io.StringIO(capsys.readouterr().out)).rows()


def test_a_table_with_groups_and_limits_in_time(capsys):
    assert rows_of(capsys, "log.csv --max-size 2") == reference.rows(UNGROUPED, 2)
    found = rows_of(capsys, "log.csv --by site --time-unit s --max-gap 2s --last 9s")
    assert found == reference.rows(EVENTS, 3, "2s", "9s")


def test_each_fasta_record_is_a_group(capsys, monkeypatch):
    monkeypatch.setattr(feeding, "_BATCH_BYTES", 8)
    Path("reads.fa").write_text(">one\nACGT\nAC\n>two\nGGA\n>one\nTTAC\n")
    events = [(base, 0, text) for text in ("ACGTAC", "GGA", "TTAC") for base in text]
    assert rows_of(capsys, "reads.fa --tokens chars") == reference.rows(events, 3)


@pytest.mark.parametrize("batch_bytes", [8, 4096])
@pytest.mark.parametrize(
    "text",
    [
        "@one\nACGTAC\n+\n@IIII>\n@one again\nGGA\n+one again\n+;I\n",
        "@one\r\nACG\r\nTAC\r\n+\r\nIII\r\n@II\r\n@none\r\n\r\n+\r\n\r\n@two\r\nGGA\r\n+\r\nIII",
        ";made today\n>one\nACGT\n;a remark\nAC\n>two\nGGA\n",
        ";one\n; in the oldest style\nACGTAC\n>two\nGGA\n",
    ],
)
def test_only_the_bases_of_fastq_and_commented_fasta_are_items(text, batch_bytes, capsys, monkeypatch):
    monkeypatch.setattr(feeding, "_BATCH_BYTES", batch_bytes)
    Path("reads").write_bytes(text.encode())
    events = [(base, 0, bases) for bases in ("ACGTAC", "GGA") for base in bases]
    assert rows_of(capsys, "reads --tokens chars") == reference.rows(events, 3)
    assert len(epimine.read("reads", tokens="chars")) == 9


@pytest.mark.parametrize("text", ["@you\nhello\nthere\n", "; a setting\nquiet\n"])
def test_text_that_only_begins_like_fastq_or_fasta(text):
    assert len(epimine.read([text.encode()], tokens="chars")) == len(text.replace("\n", ""))


def test_a_full_counter_prints_the_counts_so_far(capsys):
    Path("words.txt").write_text("a b " * 2000 + " ".join(map(str, range(30_000))))
    assert run(["stream", "words.txt", "--tokens", "words", "--memory", "1MB"]) == 2
    out, err = capsys.readouterr()
    assert "a -> b" in out
    assert out.splitlines()[0].lower() in err.lower()


def test_a_result_too_large_for_the_memory_is_refused_as_a_whole(monkeypatch):
    monkeypatch.setattr("epimine.runtime.memory.free_memory", lambda: 50 * 10**6)
    counter = StreamCounter(100, 1)
    counter.update_many(random.Random(0).choices("ACGT", k=2000))
    with pytest.raises(EpimineError, match=r"too many rows.*top="):
        counter.to_frame()
    assert counter.to_frame(top=1).height == 100


def test_the_table_shows_the_leaders_of_each_size(capsys):
    assert run(["stream", "log.csv", "--top", "1", "--every", "15"]) == 0
    out = capsys.readouterr().out
    assert [line for line in out.splitlines() if line.startswith("After")] == ["After 15 items:", "After 30 items:"]
    leaders = [next(row for row in reference.rows(UNGROUPED, 3) if row[1] == size) for size in (1, 2, 3)]
    for line, (text, size, support, _) in zip(out.splitlines()[-5:-2], leaders, strict=True):
        assert line.split()[:-1] == [*text.split(), str(size), str(support)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("log.csv --max-gap 5s", "--time-unit"),
        ("late.csv --time-unit s --last 5s", "row 41 is 19 s earlier"),
        ("falling.csv --time-unit s --last 5s --skip-bad-rows", "only fall"),
        ("falling.csv --start 0", "only fall"),
        ("log.csv --memory 100KB", "The least allowed is 1 MB.\n"),
        ("log.csv --memory 100", "add a unit"),
        ("log.csv --tokens chars --episode GATC", "'G -> A -> T -> C'"),
        ("log.csv --tokens chars --episode GA->T", "'G -> A -> T'"),
        ("cut.fq --tokens chars", "middle of a FASTQ record"),
        ("log.csv --append", "--checkpoint"),
        ("log.csv --checkpoint log.csv", "not a stream checkpoint"),
        ("log.csv --checkpoint a.csv -o a.csv", "replace the file of --checkpoint"),
        ("log.csv --checkpoint no/such", "Cannot write"),
        ("log.csv --max-gap 2 --scheduler tcp://127.0.0.1:1", "only for the records"),
    ],
)
def test_mistakes_are_named(line, cause, capsys):
    Path("late.csv").write_text(TABLE + "0,A,g\n")
    Path("falling.csv").write_text("time,event\n3,A\n2,B\n2,A\n1,C\n")
    Path("cut.fq").write_text("@r\nACGT\n+\nII")
    assert run(["stream", *line.split()]) == 2
    assert cause in capsys.readouterr().err
    assert Path("log.csv").read_text() == TABLE


@pytest.mark.parametrize("options", [{}, {"max_gap": 2}, {"last": 7}])
def test_a_checkpoint_resumes_and_appends(options):
    lines = TABLE.splitlines(keepends=True)
    Path("start.csv").write_text("".join(lines[:11]))
    Path("longer.csv").write_text("".join(lines[:26]))
    for name in ("start.csv", "longer.csv", "longer.csv"):
        epimine.stream(name, by="site", checkpoint="state", **options)
    for part in (lines[26:30], lines[26:33], lines[33:], lines[33:]):  # begun, grown, replaced and run again
        Path("rest.csv").write_text("".join(lines[:1] + part))
        frame = epimine.stream("rest.csv", by="site", checkpoint="state", append=True, **options)
    assert frame.rows() == reference.rows(EVENTS, 3, **options)
    assert StreamCounter.load("state").to_frame().equals(frame)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("log.csv --max-size 2", "another --max-size"),
        ("log.csv --by site", "another --by"),
        ("other.csv", "does not begin with the 40 items"),
        ("short.csv", "does not begin with the 40 items"),
        ("log.csv", "damaged"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_left_untouched(line, cause, capsys):
    Path("other.csv").write_text(TABLE.replace("A", "B"))
    Path("short.csv").write_text(TABLE[: TABLE.index("\n9,")])
    epimine.stream("log.csv", checkpoint="state")
    saved = Path("state").read_bytes()[: -1 if cause == "damaged" else None]
    Path("state").write_bytes(saved)
    assert run(["stream", *line.split(), "--checkpoint", "state"]) == 2
    assert cause in capsys.readouterr().err
    assert Path("state").read_bytes() == saved


def test_a_checkpoint_of_version_1_opens():
    shutil.copy(HERE / "version-1.checkpoint", "state")
    assert StreamCounter.load("state").items == 20
    assert epimine.stream("log.csv", by="site", checkpoint="state").rows() == reference.rows(EVENTS, 3)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_process_resumes(stop):
    command = [
        sys.executable,
        "-m",
        "epimine",
        "stream",
        "--tokens",
        "lines",
        "--checkpoint",
        "state",
        "--format",
        "csv",
    ]
    lines = [f"{name}\n".encode() for name, _, _ in EVENTS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"".join(lines[:25]))
        process.stdin.flush()
        while not Path("state").exists() or StreamCounter.load("state").items < 25:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(stop)
        printed, status = process.stdout.read(), process.wait()
    if stop == signal.SIGINT:
        assert (pl.read_csv(printed).rows(), status) == (reference.rows(UNGROUPED[:25], 3), 130)
    assert epimine.stream(lines, tokens="lines", checkpoint="state").rows() == reference.rows(UNGROUPED, 3)


@pytest.mark.parametrize(
    ("files", "options", "pieces"),
    [
        (["a.txt"], {"tokens": "words"}, 3),
        (["a.txt", "a.fa", "a.txt.gz"], {"tokens": "chars"}, 7),
        (["a.fq"], {"tokens": "chars"}, 1),
        (["a.fa"], {"tokens": "chars", "episode": "A -> C -> G -> T"}, 3),
        (["log.csv", "quoted.csv"], {"by": "site"}, 3),
        (["log.csv", "other.csv"], {"event": ["event", "code"]}, 0),
    ],
)
def test_a_cluster_gives_the_same_counts(files, options, pieces, cluster, monkeypatch):
    rng = random.Random(1)
    text = "".join(" ".join(rng.choices(["to", "be", "or", "not"], k=5)) + "\n" for _ in range(40))
    Path("a.txt").write_text(text)
    Path("a.txt.gz").write_bytes(gzip.compress(text.encode(), compresslevel=0))
    Path("a.fa").write_text("".join(f">read\n{''.join(rng.choices('ACGT', k=30))}\n" for _ in range(20)))
    Path("a.fq").write_text("".join(f"@read\n{''.join(rng.choices('ACGT', k=30))}\n+\n{'I' * 30}\n" for _ in range(20)))
    Path("quoted.csv").write_text(TABLE.replace(",A,", ',"A\nB",'))
    Path("other.csv").write_text(TABLE.replace("event", "code"))
    merged, merge = [], StreamCounter.merge
    monkeypatch.setattr(on_cluster, "PIECE_BYTES", 128)
    monkeypatch.setattr(StreamCounter, "merge", lambda first, later: merged.append(merge(first, later)))
    assert epimine.stream(files, client=cluster, **options).equals(epimine.stream(files, **options))
    assert len(merged) >= pieces


def test_rows_that_a_worker_leaves_out_are_reported(cluster, caplog):
    Path("bad.csv").write_text("time,event\n1,A\n2,\n3,B\n")
    assert epimine.stream("bad.csv", client=cluster, skip_bad_rows=True).height == 3
    assert "Left out 1 bad row" in caplog.text


def test_the_command_takes_a_scheduler(cluster, capsys):
    assert rows_of(capsys, f"log.csv --by site --scheduler {cluster.scheduler.address}") == reference.rows(EVENTS, 3)
    with pytest.raises(EpimineError, match="needs files"):
        epimine.stream([b"AB"], tokens="chars", client=cluster)
