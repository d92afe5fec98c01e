"""`--tokens dna`, against records whose bases are known."""

import gzip
import random

import pytest

import epimine
from epimine import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.formats import dna
from epimine.reading.reader import Reader


def events_of(content, batch_bytes=4096, **options):
    batches = Reader([content], ReadOptions(tokens="dna", **options), batch_bytes=batch_bytes)
    return [event for batch in batches for event in zip(batch.groups, batch.times.tolist(), batch.types, strict=True)]


def wrapped(text, width):
    return "".join(f"{text[at : at + width]}\n" for at in range(0, len(text), width))


@pytest.mark.parametrize("seed", range(60))
def test_each_base_is_an_event_at_its_position(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(dna, "_LONG_RECORD", rng.choice([8, 1000]))
    records = {f"r{number}é": "".join(rng.choices("ACGTacgtUuNnR-", k=rng.randint(0, 30))) for number in range(5)}
    width, text = rng.choice([1, 7, 80]), rng.choice(["", "\ufeff", "\n"])
    for name, letters in records.items():
        if seed % 2:
            text += f">{name} more > words\n{rng.choice(['', ';ACGT'])}\n{wrapped(letters, width)}"
        else:
            qualities = "".join(rng.choices("@+>I", k=len(letters)))
            text += f"@{name} more\n{wrapped(letters, width)}+{name}\n{wrapped(qualities, width)}"
    content = text.removesuffix(rng.choice(["", "\n"])).replace("\n", rng.choice(["\n", "\r\n", "\r", " \n"])).encode()
    assert events_of(gzip.compress(content) if seed % 5 == 0 else content, rng.choice([1, 5, 64, 4096])) == [
        (name, position, base)
        for name, letters in records.items()
        for position, base in enumerate(letters.upper().replace("U", "T"), 1)
        if base in "ACGT"
    ]


def test_records_without_a_name_or_of_one_name_stay_apart():
    assert events_of(b"AC\n>x\nG\n>x\nT") == [
        ("the input", 1, "A"),
        ("the input", 2, "C"),
        ("x", 1, "G"),
        ("x (2)", 1, "T"),
    ]


def test_another_encoding_is_read_when_it_is_named():
    assert events_of(">x\nA".encode("utf-16"), encoding="utf-16") == [("x", 1, "A")]


def test_other_letters_keep_their_positions_for_count():
    log = epimine.read([b">x\nANCac\n"], tokens="dna")
    assert epimine.count(log, "A -> C", window=2)["support"].to_list() == [1]


def test_a_run_of_unknown_bases_makes_no_motif_surprising():
    letters = "".join(random.Random(0).choices("ACGT", k=8000))
    log = epimine.read([f">x\n{letters[:3000]}NNNNN{letters[3000:]}".encode()], tokens="dna")
    found = epimine.mine(log, window=3, min_size=2, max_size=2, min_support=5, score=True)
    assert found["lift"].mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"@a\nAC\n+\nII\n@b\nACGT\n+\nII", "middle of FASTQ record 2"),
        (b"@a\nAC\n+\nII\n@b\nAC", "middle of FASTQ record 2"),
        (b"@a\nAC\n+\nII\n@b", "middle of FASTQ record 2"),
        (b"@a\nAC\n@b\nAC\n+\nII\n", "record 1: it has no qualities"),
        (b"@a\nAC\n+\nIII\n", "record 1: it has not one quality"),
        (b"@a\nAC\n+\nII\nAC\n", "record 2: it does not begin with @"),
        (b">a\nAC\n>b\nAC>c\nAC\n", "record 2: it has '>' among its bases"),
        (b"time,event\n1,A\n", "neither FASTA nor FASTQ"),
        (">x\nA".encode("utf-16"), "encoding"),
    ],
)
def test_damage_is_named(content, cause):
    with pytest.raises(EpimineError, match=cause):
        events_of(content)
