import numpy as np
import pytest

from epimine import EpimineError
from epimine.runtime.sizes import describe_size, parse_size
from epimine.runtime.stored import restore, store

ARRAYS = {"wide": np.arange(6, dtype=np.uint64).reshape(2, 3).T, "none": np.empty((0, 2)), "flags": np.array([True])}


def test_what_is_stored_comes_back(tmp_path):
    store(tmp_path / "f", "test file", 1, {"n": 2**200, "name": "é\n"}, ARRAYS)
    facts, arrays = restore(tmp_path / "f", "test file", 1)
    assert facts == {"n": 2**200, "name": "é\n"}
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
        assert arrays[name].flags.writeable


def test_every_changed_byte_and_every_cut_is_refused(tmp_path):
    store(tmp_path / "f", "test file", 1, {"n": 1}, ARRAYS)
    whole = (tmp_path / "f").read_bytes()
    for place in range(len(whole)):
        for broken in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :], whole + b"x"):
            (tmp_path / "f").write_bytes(broken)
            with pytest.raises(EpimineError):
                restore(tmp_path / "f", "test file", 1)


@pytest.mark.parametrize(("kind", "version", "cause"), [("model", 1, "not a model"), ("test file", 2, "version 1")])
def test_other_kinds_and_versions_are_refused(tmp_path, kind, version, cause):
    store(tmp_path / "f", "test file", 1, None, {})
    with pytest.raises(EpimineError, match=cause):
        restore(tmp_path / "f", kind, version)


@pytest.mark.parametrize(
    ("text", "size", "shown"),
    [
        ("2GB", 2 * 10**9, "2 GB"),
        ("1.5 GiB", 3 << 29, "1.61 GB"),
        ("64m", 64 * 10**6, "64 MB"),
        (999_999, 999_999, "1 MB"),
    ],
)
def test_sizes(text, size, shown):
    assert parse_size(text, "--memory") == size
    assert describe_size(size) == shown


@pytest.mark.parametrize("text", ["", "much", "-1GB", "0", "1,5GB", None, True])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(EpimineError, match="memory="):
        parse_size(text, "--memory")
