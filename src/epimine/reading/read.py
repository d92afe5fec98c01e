"""Reading a whole log into memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from epimine.log.build import build_log, count_instants
from epimine.log.clock import parse_duration
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.reading.builder import LogBuilder
from epimine.reading.reader import Reader
from epimine.runtime.messages import note, progress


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
    if row_order := account.order.row_order:
        builder.arrange(row_order.ranks)
    start, end = reader.bounds
    debounce = 0 if options.debounce is None else clock.ticks(options.debounce, "--debounce")
    log = build_log(
        *builder.columns(clock),
        clock=clock,
        ties=account.order.ties,
        start=start,
        end=end,
        debounce=debounce,
        columns=builder.kept if keep_columns else None,
        origin=account.origin,
    )
    instants = count_instants(log.times, log.group_starts) if account.order.is_in_doubt else len(log)
    tie_notes = account.tie_notes(account.counts.events, len(log), instants, is_debounced=debounce > 0)
    account.announce()
    for text in tie_notes:
        note(text)
    return replace(log, origin=replace(log.origin, notes=(*log.origin.notes, *tie_notes)))
