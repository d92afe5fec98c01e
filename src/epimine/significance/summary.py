"""The table of `summarize`: the episodes that the search finds, each measured on the whole log."""

from itertools import islice

import numpy as np
import polars as pl

from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.log.eventlog import EventLog
from epimine.runtime.messages import progress
from epimine.significance.discovery import Discovery, PartCounter
from epimine.significance.group_times import GroupTimes
from epimine.significance.score import scores

_LEAST_CANDIDATES = 60


def summary_table(log: EventLog, scope: Scope, top: int, threads: int) -> tuple[pl.DataFrame, bool]:
    """The best `top` rows, and whether there are more. The scope's measure is `disjoint`."""
    episodes: list[Episode] = []
    figures = []
    candidates = max(_LEAST_CANDIDATES, 3 * top)
    if len(log):
        times = GroupTimes(log, scope.window)
        with progress("Growing episodes") as shown:
            for episode in islice(Discovery(times, scope, threads).episodes(), candidates):
                episodes.append(episode)
                figures.append(_figures_of(times, scope, episode))
                shown.advance(detail=f"{len(episodes)} so far")
    measured = pl.DataFrame(figures, {"support": pl.Int64, "duration": pl.Float64, "groups": pl.Int64}, orient="row")
    graph, nodes = EpisodeGraph.of(log.type_names, episodes)
    table = pl.DataFrame(
        {
            "episode": pl.Series([episode.text for episode in episodes], dtype=pl.String),
            "size": pl.Series([episode.size for episode in episodes], dtype=pl.Int64),
            "support": measured["support"],
            **scores(log, scope, graph, nodes, measured["support"].to_numpy(), threads).to_dict(),
            "duration": log.clock.durations(measured["duration"]),
            "groups": measured["groups"],
        }
    )
    table = table.filter(pl.col("surprise") > 0).sort("surprise", "episode", descending=[True, False])
    return table.head(top), table.height > top or len(episodes) == candidates


def _figures_of(times: GroupTimes, scope: Scope, episode: Episode) -> tuple[int, float | None, int]:
    """An episode's support, the median length of its minimal occurrences, and the groups that have one."""
    events = np.concatenate([times.events_of(times.log.type_codes[name]) for name in episode.types])
    counter = PartCounter(times.log, scope, events)
    by_group = counter.supports_by_group([episode])
    ((firsts, lasts),) = counter.occurrences([episode])
    duration = float(np.median(counter.log.times[lasts] - counter.log.times[firsts])) if len(firsts) else None
    return int(by_group.supports.sum()), duration, len(by_group.groups)
