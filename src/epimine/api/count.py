"""`count`: the support of given episodes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from epimine.api.inputs import AnyLog, Folder, opened
from epimine.counting.measures import DEFAULT_MEASURE
from epimine.counting.scope import Scope
from epimine.episodes import Episode, parse_all
from epimine.log.clock import SECONDS_PER_UNIT, Clock, Duration
from epimine.results.tables import episode_table
from epimine.runtime.arrays import Supports
from epimine.runtime.messages import warn
from epimine.search.query import warn_of_absent

if TYPE_CHECKING:
    from epimine.automata.counting import Counts
    from epimine.log.batch import EventBatch
    from epimine.log.options import ReadOptions


def count(
    log: AnyLog,
    episode: str | Episode | Iterable[str | Episode],
    *,
    window: Duration,
    measure: str = DEFAULT_MEASURE,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    spill_dir: Folder | None = None,
) -> pl.DataFrame:
    """The support of one episode or several, of any shape, in the order given.

    The columns and the options are those of `mine`. An episode that never occurs has a support of 0.
    """
    episodes = parse_all(episode)
    with opened(log, threads, memory, client, scheduler, spill_dir) as backend:
        scope = backend.scope(window, measure, min_gap, max_gap)
        for each in episodes:
            scope.check(each, backend.ties)
        warn_of_absent((name for each in episodes for name in each.types), backend.type_names)
        counter = backend.counter(scope)
        return _count_table(episodes, counter.supports(episodes), counter.divisor())


def count_in_one_pass(
    source: Any,
    reading: "ReadOptions",
    episodes: Sequence[Episode],
    *,
    window: Duration,
    measure: str = DEFAULT_MEASURE,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
) -> tuple[pl.DataFrame, "Counts"]:
    """The table of `count` for a source in time order and of any length, and what else the pass learnt."""
    from epimine.automata.counting import count_batches
    from epimine.reading.batches import batches_of
    from epimine.reading.reader import Reader
    from epimine.reading.times.moments import tick_at

    def bounds_of(clock: Clock) -> tuple[int | None, int | None]:
        start, end = (
            None if time is None else tick_at(time, option, clock, reading)
            for time, option in ((reading.start, "--start"), (reading.end, "--end"))
        )
        return start, end

    # Before the first row, which may come late or never, refuse what no clock could mend.
    scope = Scope.of(Clock(SECONDS_PER_UNIT["ns"], blank=True), window, measure)
    for episode in episodes:
        scope.check(episode, reading.ties or "unordered")
    reader = Reader(source, reading, on_note=warn)
    absent = {name for episode in episodes for name in episode.types}

    def noting_types() -> Iterator["EventBatch"]:
        for batch in batches_of(reader, to_the_end=True):
            if absent:
                absent.difference_update(batch.types.filter(batch.types.is_in(list(absent))).unique())
            yield batch

    counts = count_batches(
        noting_types(),
        episodes,
        lambda clock: Scope.of(clock, window, measure, min_gap, max_gap),
        bounds_of=bounds_of,
    )
    for text in reader.account.tie_notes(counts.offered, counts.events, counts.instants):
        warn(text)
    warn_of_absent(absent, ())
    return _count_table(episodes, np.array(counts.supports, object), counts.divisor), counts


def _count_table(episodes: Sequence[Episode], supports: Supports, divisor: int) -> pl.DataFrame:
    texts = pl.Series([episode.text for episode in episodes], dtype=pl.String)
    return episode_table(texts, np.array([episode.size for episode in episodes], np.int64), supports, divisor)
