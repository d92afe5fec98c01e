"""Counting a source as it is read, with the notes that reading it whole would give."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from epimine.automata.counting import Counts, count_batches
from epimine.counting.scope import Scope
from epimine.episodes import Episode, refuse_unquoted_types
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches_of
from epimine.reading.reader import Reader
from epimine.reading.times.moments import tick_at
from epimine.runtime.messages import warn
from epimine.search.query import warn_of_absent


def count_source(
    source: Any, reading: ReadOptions, episodes: Sequence[Episode], scope_of: Callable[[Clock], Scope]
) -> Counts:
    """The source may be of any length, and must be in time order within each group."""

    def bounds_of(clock: Clock) -> tuple[int | None, int | None]:
        if reading.in_order:  # the bounds are times, and these are positions
            return None, None
        start, end = (
            None if time is None else tick_at(time, option, clock, reading)
            for time, option in ((reading.start, "--start"), (reading.end, "--end"))
        )
        return start, end

    reader = Reader(source, reading, on_note=warn)
    absent = {name for episode in episodes for name in episode.named_types}
    unquoted = [name for episode in episodes for name in episode.unquoted]

    def noting_types() -> Iterator[EventBatch]:
        for batch in batches_of(reader, to_the_end=True):
            if absent:
                absent.difference_update(batch.types.filter(batch.types.is_in(list(absent))).unique())
            if unquoted:
                refuse_unquoted_types(episodes, batch.types.filter(batch.types.is_in(unquoted)))
            yield batch

    counts = count_batches(
        noting_types(),
        episodes,
        scope_of,
        bounds_of=bounds_of,
        span_of=lambda clock: reader.account.span(clock, bounds_of(clock)),
    )
    for text in reader.account.tie_notes(counts.offered, counts.events, counts.instants):
        warn(text)
    warn_of_absent(absent, ())
    return counts
