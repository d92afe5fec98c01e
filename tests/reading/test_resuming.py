"""Knowing a file by its content, and reading only its whole lines."""

import gzip
from contextlib import closing

import polars as pl
import pytest

from epimine.reading.resuming import FileRewrittenError, LineReader, bookmark_at, furthest_bookmark, is_appendable


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8", "\r"), ("utf-16-le", "\r\n")])
def test_a_half_written_line_waits_for_its_end(tmp_path, encoding, end):
    path = tmp_path / "log"
    path.write_bytes(f"1,A{end}2,Site d".encode(encoding))
    with closing(LineReader(str(path))) as file:
        assert b"".join(file).decode(encoding) == f"1,A{end}"
        assert file.unfinished.decode(encoding) == "2,Site d"
        with path.open("ab") as writer:
            writer.write(f"own{end}".encode(encoding))
        assert b"".join(file).decode(encoding) == f"2,Site down{end}"
        assert file.bookmark == bookmark_at(str(path))


def test_a_file_is_known_when_it_has_grown_and_been_packed(tmp_path):
    (tmp_path / "log").write_bytes(b"1,A\n2,B\n")
    marks = [bookmark_at(str(tmp_path / "log"), size) for size in (8, 4)]
    for text, known in ((b"1,A\n2,B\n3,C\n", marks[0]), (b"1,A\n2,C\n", marks[1]), (b"1,B\n", None)):
        (tmp_path / "log.gz").write_bytes(gzip.compress(text))
        assert furthest_bookmark(str(tmp_path / "log.gz"), marks) == known


def test_a_file_that_was_emptied_and_refilled_is_noticed(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b"1,A\n")
    with closing(LineReader(str(path))) as file:
        file.read()
        path.write_bytes(b"2,A\n3,B\n")
        with pytest.raises(FileRewrittenError):
            file.read()


def test_the_hole_before_a_writers_old_offset_is_no_content(tmp_path):
    (tmp_path / "log").write_bytes(bytes(5_000_000) + b"1,A\n")
    with closing(LineReader(str(tmp_path / "log"))) as file:
        assert b"".join(file) == b"1,A\n"


def test_only_plain_lines_are_appendable(tmp_path):
    pl.DataFrame({"time": [1]}).write_parquet(tmp_path / "parquet")
    for name, data in {"packed": gzip.compress(b"1,A\n"), "array": b'[{"time": 1}]', "lines": b"[12:00] up\n"}.items():
        (tmp_path / name).write_bytes(data)
    assert [path.name for path in tmp_path.iterdir() if is_appendable(str(path))] == ["lines"]
