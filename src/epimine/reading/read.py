"""Reading a whole log into memory."""

import glob
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from epimine.log.build import build_log
from epimine.log.clock import Clock, parse_duration
from epimine.log.eventlog import EventLog
from epimine.reading.options import ReadOptions


def read(source: Any, **options: Any) -> EventLog:
    """Read a log from files or a table."""
    o = ReadOptions.of(**options)
    if isinstance(source, pl.DataFrame):
        frames = [source]
    else:
        paths = [p for s in (source if isinstance(source, list) else [source]) for p in sorted(glob.glob(str(s)))]
        if o.tokens:
            text = "".join(open(p, encoding="utf-8-sig").read() for p in paths)
            text = text.split("\n", 1)[1] if text.startswith(">") else text
            found = pl.Series([text.lower() if o.tokens == "words" else text])
            found = found.str.extract_all({"words": r"\w+", "chars": r"[^\n]", "lines": r"[^\n]+"}[o.tokens])[0]
            frames = [pl.DataFrame({"event": found}).with_row_index("time", 1)]
        else:
            frames = [
                pl.read_parquet(p)
                if p.endswith("parquet")
                else pl.read_csv(p, infer_schema=False, separator=";" if ";" in open(p).readline() else ",")
                for p in paths
            ]
    frame = pl.concat(frames, how="diagonal")

    def text_of(names: list[str]) -> pl.Series:
        return frame.select(pl.concat_str(names, separator=" ", ignore_nulls=True)).to_series()

    event = o.event or [next(c for c in frame.columns if c in ("event", "type", "alarm"))]
    times = text_of(o.time or ["time"])
    dated = times.cast(pl.Float64, strict=False).null_count() > 0
    if dated:
        nanos = times.str.to_datetime(time_unit="ns").to_physical().to_frame("n")
    else:
        nanos = times.cast(pl.Decimal(38, 9)).to_physical().to_frame("n")
        nanos = nanos.select(pl.all() // {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(o.time_unit or "", 1))
    step = next(s for s in (10**9, 10**6, 10**3, 1) if nanos.select((pl.all() % s == 0).all()).item())
    if o.resolution is not None:
        step = int(parse_duration(o.resolution, "--resolution")[0] * 10**9)
    clock = Clock(Fraction(step, 10**9), dated or o.time_unit is not None)
    ticks = nanos.select(pl.all() // step).to_series().cast(pl.Int64).to_numpy()
    start, end = (None if b is None else ceil(Fraction(str(b)) / clock.tick) for b in (o.start, o.end))
    keep = (ticks >= (-(2**63) if start is None else start)) & (ticks < (2**63 - 1 if end is None else end))
    groups = text_of(o.by).filter(keep) if o.by else None
    return build_log(
        ticks[keep],
        text_of(event).filter(keep),
        groups,
        np.flatnonzero(keep) + 1,
        clock=clock,
        ties=o.ties,
        start=start,
        end=end,
    )
