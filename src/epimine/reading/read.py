"""Reading a whole log into memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import refine
from epimine.log.build import build_log, compact
from epimine.log.clock import parse_duration
from epimine.log.eventlog import EventLog
from epimine.reading.options import ReadOptions
from epimine.reading.reader import Reader
from epimine.runtime.messages import note, progress, warn


def read_in_memory(source: Any, options: ReadOptions, keep_columns: Sequence[str] = ()) -> EventLog:
    """The batches of a source, joined and sorted."""
    if options.debounce is not None:
        parse_duration(options.debounce, "--debounce")
    reader = Reader(source, options, keep_columns=keep_columns, look_ahead=True)
    times, rows, clocks = [np.empty(0, np.int64)], [np.empty(0, np.int64)], []
    types, groups = compact(pl.Series(dtype=pl.String)), compact(pl.Series(dtype=pl.String))
    kept = pl.DataFrame({name: compact(pl.Series(dtype=pl.String)) for name in keep_columns})
    with progress("Reading") as shown:
        for batch in reader:
            assert batch.times is not None
            times.append(batch.times)
            rows.append(batch.rows)
            clocks.append(batch.clock)
            types.append(compact(batch.types, types.dtype))
            if batch.groups is not None:
                groups.append(compact(batch.groups, groups.dtype))
            if batch.columns is not None:
                kept.vstack(batch.columns.cast(kept.schema), in_place=True)
            shown.advance(detail=f"{batch.rows[-1]:,} rows")
    origin, clock = reader.origin, reader.clock
    if not origin.layouts:
        raise EpimineError(f"{origin.sources[0] if len(origin.sources) == 1 else 'Every file'} is empty.")
    all_times = np.concatenate(times[:1] + [refine(*pair, clock) for pair in zip(times[1:], clocks, strict=True)])
    times.clear()
    all_rows = np.concatenate(rows)
    rows.clear()
    start, end = reader.bounds
    log = build_log(
        all_times,
        types,
        groups if len(groups) else None,
        all_rows,
        clock=clock,
        ties=options.ties,
        start=start,
        end=end,
        debounce=0 if options.debounce is None else clock.ticks(options.debounce, "--debounce"),
        columns=kept if keep_columns else None,
        origin=origin,
    )
    for text in log.origin.notes:
        (warn if text == reader.bad_rows_note else note)(text)
    return log
