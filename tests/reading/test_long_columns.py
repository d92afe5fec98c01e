"""The kernels for long columns give what the library calls for short ones do."""

import numpy as np
import polars as pl
import pytest

import epimine
from epimine.log import build, long_columns

NAMES = [
    "",
    "a",
    "twelve bytes",
    "twelve byteS",
    "thirteen byte",
    "thirteen byte2",
    "thirteen byte3",
    "é" * 6,
    "é" * 40,
]


@pytest.mark.parametrize("most_views", [4, 2**15])
def test_casting_by_views(most_views, monkeypatch):
    monkeypatch.setattr(long_columns, "_SHORT_CHUNK", 50)
    monkeypatch.setattr(long_columns, "_MOST_VIEWS", most_views)
    numbers = np.random.default_rng(0)
    for seed in range(30):
        chunks = []
        for length in numbers.choice([1, 30, 300, 3000], numbers.integers(1, 5)):
            # Each chunk has its own buffer, so one view can stand for another text in the next.
            names = pl.Series(numbers.permutation([*NAMES, *map(str, range(seed * 50))]).tolist())
            chunk = names.gather(numbers.integers(len(names), size=length + 3))
            chunks.append((pl.Series(chunk.to_list()) if seed % 2 else chunk)[2:-1])
        texts = pl.concat(chunks, rechunk=False)
        coded = long_columns.cast_by_views(texts, pl.Categorical(pl.Categories.random()))
        assert coded.to_list() == texts.to_list()


@pytest.mark.parametrize("order", ["time", "group", "none"])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_log_is_read_alike(order, suffix, monkeypatch, tmp_path):
    numbers = np.random.default_rng(1)
    table = pl.DataFrame(
        {
            "time": numbers.integers(2_000, size=9_000),
            "event": numbers.choice(NAMES[1:], 9_000).tolist(),
            "group": [f"the device {number}" for number in numbers.integers(120, size=9_000)],
        }
    )
    table = table if order == "none" else table.sort(*dict.fromkeys([order, "time"]))
    path = tmp_path / f"log.{suffix}"
    table.write_csv(path) if suffix == "csv" else table.write_parquet(path, row_group_size=4_000)
    used = set()
    for name in ("cast_by_views", "order_by_counting"):
        function = getattr(long_columns, name)
        monkeypatch.setattr(long_columns, name, lambda *given, f=function: (used.add(f), f(*given))[1])
    monkeypatch.setattr(build, "_WORTH_A_KERNEL", 1)
    events = epimine.read(path, by="group").to_frame()
    expected = table.with_row_index("row", 1).unique(["time", "event", "group"], keep="first")
    assert events.select("row", "time", "type", "group").sort("row").rows() == expected.sort("row").rows()
    assert events["group"].is_sorted()
    assert events.equals(events.sort("group", "time", maintain_order=True))
    assert len(used) == 2
