"""`stream --tokens dna`, against the definitions and against Jellyfish."""

import itertools
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
import stream_reference as reference

import epimine
from epimine import EpimineError, StreamCounter
from epimine.cli.app import run
from epimine.streams import adjacent, bases
from epimine.streams import cluster as on_cluster

EPISODES = ["A -> C", "G -> T -> T", "C -> G"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_records(rng, count, longest, prefix="r"):
    runs = [*"ACGTACGTacgt", "N", "nNN", "R"]
    return [(f"{prefix}{number}", "".join(rng.choices(runs, k=rng.randint(0, longest)))) for number in range(count)]


def fasta(records):
    return "".join(f">{name}\n{letters[:7]}\n{letters[7:]}\n" for name, letters in records)


def fastq(records):
    return "".join(f"@{name}\n{letters}\n+\n{'@' * len(letters)}\n" for name, letters in records)


def write(name, text):
    Path(name).write_text(text)
    return name


def random_options(rng):
    limits = {"max_gap": rng.choice([None, 1, 1, 1, 3]), "last": rng.choice([None, None, None, 6])}
    return limits | {"per_group": rng.random() < 0.25, "both_strands": rng.random() < 0.5}


@pytest.mark.parametrize("seed", range(25))
def test_records_cut_into_chunks_and_runs(seed, tables, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(bases, "CHUNK_BYTES", rng.choice([3, 20, 4000]))
    records, options, only = random_records(rng, 4, 14), random_options(rng), rng.choice([None, None, None, EPISODES])
    text, results = rng.choice([fasta, fastq])(records), {}
    more = {"checkpoint": "k", "append": rng.random() < 0.5} if seed % 2 else {}
    more |= {"every": 4, "report": lambda counter: results.setdefault(counter.items, counter.to_frame())}
    for stop in [*sorted(rng.sample(range(1, len(text)), 2 * (seed % 2))), None]:
        try:
            frame = epimine.stream(write("a", text[:stop]), tokens="dna", episode=only, score=True, **options, **more)
        except EpimineError as error:
            assert stop is not None and "cut short" in str(error)  # noqa: PT017, PT018
    events = reference.bases(records)
    assert list(results) == list(range(4, len(events) + 1, 4))
    for items, result in [*results.items(), (len(events), frame)]:
        expected = reference.answers(reference.counted(events[:items], 3, **options), score=True, only=only)
        reference.assert_answers(result, expected)


@pytest.mark.parametrize("seed", range(12))
def test_files_whose_records_have_the_same_names_append_and_merge(seed):
    rng = random.Random(seed)
    options, shards = (
        random_options(rng),
        [[("x", "A" + letters) for _, letters in random_records(rng, 1, 9)] for _ in "ab"],
    )
    for name, records in zip("ab", shards, strict=True):
        epimine.stream(write(name, fasta(records)), tokens="dna", checkpoint=f"{name}.k", **options)
        appended = epimine.stream(name, tokens="dna", checkpoint="both", append=True, **options)
    events = reference.bases([shards[0][0], ("x (2)", shards[1][0][1])])
    reference.assert_answers(appended, reference.answers(reference.counted(events, 3, **options)))
    assert epimine.stream(load=["a.k", "b.k"]).equals(appended)


@pytest.mark.parametrize(("size", "threads"), list(itertools.product([1, 2, 5], [1, 3])))
def test_the_rolling_code(size, threads, monkeypatch):
    monkeypatch.setattr(adjacent, "_WORTH_A_THREAD", 50)
    monkeypatch.setattr(bases, "CHUNK_BYTES", 9001)
    rng = random.Random(size)
    records = random_records(rng, 40, 6) + random_records(rng, 3, 9000, "long")
    frame = epimine.stream([fasta(records).encode()], tokens="dna", max_size=size, max_gap=1, threads=threads)
    reference.assert_answers(frame, reference.answers(reference.counted(reference.bases(records), size, 1)))
    events = [(rng.choice("xyz"), 0, rng.choice("gh")) for _ in range(9000)]
    counter = StreamCounter(size, 1, threads=threads)
    counter.update_many([name for name, _, _ in events], group=[group for _, _, group in events])
    assert counter.to_frame().rows() == reference.rows(events, size, 1)


def test_bases_go_on_from_a_counter_with_other_codes():
    counter = StreamCounter(2, 1)
    counter.update_many("xTTG")
    counter.save("k")
    frame = epimine.stream([b">r\nTGNG\n"], tokens="dna", max_size=2, max_gap=1, checkpoint="k", append=True)
    assert dict(frame.select("episode", "support").rows()) == {
        "G": 3,
        "T": 3,
        "x": 1,
        "T -> G": 2,
        "T -> T": 1,
        "x -> T": 1,
    }


@pytest.mark.skipif(not shutil.which("jellyfish"), reason="Jellyfish is not installed")
@pytest.mark.parametrize(
    ("size", "spelling", "both"), [(1, fasta, False), (7, fastq, False), (6, fasta, True), (21, fasta, True)]
)
def test_kmers_equal_those_of_jellyfish(size, spelling, both):
    write("reads", spelling([record for record in random_records(random.Random(size), 60, 900) if record[1]]))
    subprocess.run(["jellyfish", "count", "-m", str(size), "-s", "100k", *["-C"] * both, "reads"], check=True)
    dump = subprocess.check_output(["jellyfish", "dump", "-c", "mer_counts.jf"], text=True)
    theirs = Counter()
    for kmer, count in map(str.split, dump.splitlines()):
        theirs[kmer] += int(count)
        if both:
            theirs[kmer[::-1].translate(str.maketrans("ACGT", "TGCA"))] += int(count)
    ours = epimine.stream("reads", tokens="dna", max_size=size, max_gap=1, both_strands=both).filter(size=size)
    assert dict(ours.select(pl.col("episode").str.replace_all(" -> ", ""), "support").rows()) == theirs
    assert theirs


@pytest.mark.parametrize("per_group", [False, True])
def test_a_full_counter_gives_back_its_blanks_too(per_group):
    text = fasta(random_records(random.Random(0), 3, 90_000)).encode()
    options = {"tokens": "dna", "max_size": 12, "max_gap": 1, "per_group": per_group}
    with pytest.raises(EpimineError, match="outgrow"):
        epimine.stream([text], memory="1MB", checkpoint="k", **options)
    assert epimine.stream([text], checkpoint="k", **options).equals(epimine.stream([text], **options))


def test_a_cut_off_record_is_in_no_file(capsys):
    Path("out.csv").write_text("kept")
    line = ["stream", write("cut.fq", "@a\nAC\n+\nII\n@b\nGGGG\n+\nII"), "--tokens", "dna", "-o", "out.csv"]
    assert run([*line, "--checkpoint", "k"]) == 2
    assert "middle of FASTQ record 2" in capsys.readouterr().err
    assert Path("out.csv").read_text() == "kept"
    assert epimine.stream(load="k")["episode"].to_list() == ["A", "C", "A -> C"]


def test_a_checkpoint_knows_where_records_began():
    epimine.stream([b">a\nAC\n>b\nGT\n"], tokens="dna", checkpoint="k")
    with pytest.raises(EpimineError, match="does not begin with"):
        epimine.stream([b">a\nA\n>b\nCGT\n"], tokens="dna", checkpoint="k")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--tokens chars --both-strands", "needs --tokens dna"),
        ("--tokens dna --episode gau", "'G -> A -> T'"),
        ("--tokens dna --episode A->N->C", "use `count`"),
        ("--tokens dna --max-gap 5s", "count positions"),
        ("--tokens dna --every 5s", "counts positions"),
        ("--tokens dna --where record=a", "takes no --where"),
    ],
)
def test_mistakes_are_named(line, cause, capsys):
    assert run(["stream", write("a.fa", ">a\nACGT\n"), *line.split()]) == 2
    assert cause in capsys.readouterr().err


def test_both_strands_takes_bases_only():
    with pytest.raises(EpimineError, match="not 'N'"):
        StreamCounter(both_strands=True).update_many("ACN")


@pytest.mark.parametrize("tokens", ["dna", "chars"])
@pytest.mark.parametrize("max_gap", [None, 1, 3])
def test_a_cluster_counts_records_apart(tokens, max_gap, cluster, monkeypatch):
    records = [(name, f"A{letters}") for name, letters in random_records(random.Random(0), 16, 30)]
    files = [write("a.fa", fasta(records)), write("a.fq", fastq(records)), write("a.txt", "ACGTTGCA\n" * 30)]
    merged, merge = [], StreamCounter.merge
    monkeypatch.setattr(on_cluster, "PIECE_BYTES", 128)
    monkeypatch.setattr(StreamCounter, "merge", lambda first, later: merged.append(merge(first, later)))
    options = {"tokens": tokens, "max_gap": max_gap, "both_strands": tokens == "dna"}
    assert epimine.stream(files, client=cluster, **options).equals(epimine.stream(files, **options))
    assert len(merged) >= 7
