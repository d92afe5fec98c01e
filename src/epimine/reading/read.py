"""Reading a whole log into memory."""

from collections.abc import Sequence
from typing import Any

from epimine.errors import EpimineError
from epimine.log.build import build_log
from epimine.log.clock import parse_duration
from epimine.log.eventlog import EventLog
from epimine.log.gathering import Gathering
from epimine.log.options import ReadOptions
from epimine.reading.reader import Reader
from epimine.runtime.messages import note, progress, warn


def read_in_memory(source: Any, options: ReadOptions, keep_columns: Sequence[str] = ()) -> EventLog:
    """The batches of a source, joined and sorted."""
    if options.debounce is not None:
        parse_duration(options.debounce, "--debounce")
    reader = Reader(source, options, keep_columns=keep_columns, look_ahead=True)
    gathering = Gathering(keep_columns)
    with progress("Reading") as shown:
        for batch in reader:
            gathering.add(batch)
            shown.advance(detail=f"{batch.rows[-1]:,} rows")
    origin, clock = reader.origin, reader.clock
    if not origin.layouts:
        raise EpimineError(f"{origin.sources[0] if len(origin.sources) == 1 else 'Every file'} is empty.")
    start, end = reader.bounds
    log = build_log(
        *gathering.columns(clock),
        clock=clock,
        ties=reader.ties,
        start=start,
        end=end,
        debounce=0 if options.debounce is None else clock.ticks(options.debounce, "--debounce"),
        columns=gathering.kept if keep_columns else None,
        origin=origin,
    )
    for text in log.origin.notes:
        (warn if text == reader.counts.bad_rows_note else note)(text)
    return log
