"""Reading a whole log into memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from epimine.log.build import count_instants
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.reading.builder import LogBuilder
from epimine.reading.reader import Reader
from epimine.reading.shaping.options import Shaping
from epimine.reading.shaping.steps import shaped
from epimine.runtime.messages import progress, warn


def read_in_memory(source: Any, options: ReadOptions, keep_columns: Sequence[str] = ()) -> EventLog:
    """The batches of a source, joined, sorted and shaped."""
    reader = Reader(source, options, keep_columns=keep_columns, look_ahead=True, for_builder=True)
    builder = LogBuilder(keep_columns)
    with progress("Reading") as shown:
        for batch in reader:
            builder.add(batch)
            shown.advance(detail=f"{batch.rows[-1]:,} rows")
    account, clock = reader.account, reader.clock
    account.require_content()
    start, end = reader.bounds
    log = replace(builder.build(clock, account.order.row_order), start=start, end=end, span=reader.span)
    shaping = Shaping(options, clock)
    log, removed = shaped(replace(log, origin=reader.origin), shaping, account.order.ties, account.last_tick(clock))
    instants = count_instants(log.times, log.group_starts) if account.order.is_in_doubt else len(log)
    notes = account.limit_notes(removed.outside_limits)
    notes += account.tie_notes(len(log) + removed.repeats, len(log), instants, is_debounced=shaping.debounce > 0)
    account.announce()
    for text in notes:
        warn(text)
    return replace(log, origin=replace(log.origin, notes_with_flags=(*log.origin.notes_with_flags, *notes)))
