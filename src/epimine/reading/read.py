"""Reading a whole log into memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from epimine.keywords import for_reader
from epimine.log.build import count_instants, with_ties
from epimine.log.clock import parse_duration
from epimine.log.debounce import debounced
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.reading.builder import LogBuilder
from epimine.reading.reader import Reader
from epimine.runtime.messages import progress, warn


def read_in_memory(source: Any, options: ReadOptions, keep_columns: Sequence[str] = ()) -> EventLog:
    """The batches of a source, joined and sorted."""
    if options.debounce is not None:
        parse_duration(options.debounce, "--debounce")
    reader = Reader(source, options, keep_columns=keep_columns, look_ahead=True)
    builder = LogBuilder(keep_columns)
    with progress("Reading") as shown:
        for batch in reader:
            builder.add(batch)
            shown.advance(detail=f"{batch.rows[-1]:,} rows")
    account, clock = reader.account, reader.clock
    account.require_content()
    log = builder.build(clock, account.order.row_order)
    start, end = reader.bounds
    debounce = 0 if options.debounce is None else clock.ticks(options.debounce, "--debounce")
    log = replace(log, start=start, end=end, origin=account.origin)
    log = debounced(with_ties(log, account.order.ties), debounce)
    instants = count_instants(log.times, log.group_starts) if account.order.is_in_doubt else len(log)
    tie_notes = account.tie_notes(account.counts.events, len(log), instants, is_debounced=debounce > 0)
    account.announce()
    for text in tie_notes:
        warn(text)
    return replace(log, origin=replace(log.origin, notes=(*log.origin.notes, *map(for_reader, tie_notes))))
