"""`count`: the support of given episodes."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from epimine.api.inputs import require_log
from epimine.episodes import Episode, parse_all
from epimine.kernels.arrays import Supports
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.log.scope import Scope, divisor_of
from epimine.results.tables import episode_table
from epimine.runtime.threads import thread_count
from epimine.search.counter import LogCounter, supports_of
from epimine.search.graph import EpisodeGraph
from epimine.search.query import warn_of_absent

if TYPE_CHECKING:
    from epimine.machines.counting import Counts
    from epimine.reading.options import ReadOptions


def count(
    log: EventLog,
    episode: str | Episode | Iterable[str | Episode],
    *,
    window: Duration,
    measure: str = "windows",
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """The support of one episode or several, of any shape, in the order given.

    The columns and the options are those of `mine`. An episode that never occurs has a support of 0.
    """
    log, episodes = require_log(log), parse_all(episode)
    scope = Scope.of(log.clock, window, measure, min_gap, max_gap)
    for each in episodes:
        scope.check(each, log.ties)
    graph, nodes = EpisodeGraph.of(log.type_names, episodes)
    warn_of_absent(graph.type_names[len(log.type_names) :], log.type_names)
    supports = supports_of(LogCounter(log, scope, thread_count(threads)), graph, nodes)
    return _count_table(episodes, supports, divisor_of(log, scope))


def count_in_one_pass(
    source: Any,
    reading: "ReadOptions",
    episodes: Sequence[Episode],
    *,
    window: Duration,
    measure: str = "windows",
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
) -> tuple[pl.DataFrame, "Counts"]:
    """The table of `count` for a source in time order and of any length, and what else the pass learnt."""
    from epimine.machines.counting import count_batches
    from epimine.reading.batches import batches
    from epimine.reading.times.reader import moment

    def bounds_of(clock: Clock) -> tuple[int | None, int | None]:
        start, end = (
            None if time is None else math.ceil(moment(time, option, clock) / clock.tick)
            for time, option in ((reading.start, "--start"), (reading.end, "--end"))
        )
        return start, end

    counts = count_batches(
        batches(source, reading),
        episodes,
        lambda clock: Scope.of(clock, window, measure, min_gap, max_gap),
        ties=reading.ties,
        bounds_of=bounds_of,
    )
    return _count_table(episodes, np.array(counts.supports, object), counts.divisor), counts


def _count_table(episodes: Sequence[Episode], supports: Supports, divisor: int) -> pl.DataFrame:
    texts = pl.Series([episode.text for episode in episodes], dtype=pl.String)
    return episode_table(texts, np.array([episode.size for episode in episodes], np.int64), supports, divisor)
