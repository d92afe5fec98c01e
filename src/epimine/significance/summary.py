"""The table of `summarize`: the episodes that the search finds, each measured on the whole log."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from epimine.counting.measures import DISJOINT
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.log.eventlog import EventLog
from epimine.runtime.messages import progress
from epimine.significance.discovery import Discovery, PartCounter
from epimine.significance.group_times import GroupTimes
from epimine.significance.ladder import ladder_of, rounded_up
from epimine.significance.score import against_chance

_LEAST_CANDIDATES = 60
_LEAST_SURPRISE = 2
_COLUMNS = {
    "episode": pl.String,
    "size": pl.Int64,
    "support": pl.Int64,
    **dict.fromkeys(("expected", "lift", "surprise", "duration"), pl.Float64),
    "groups": pl.Int64,
    "window": pl.String,
}


def summary_table(log: EventLog, scope: Scope | None, top: int, threads: int) -> tuple[pl.DataFrame, bool]:
    """The best `top` rows, and whether there are more. A scope sets the longest window, and its measure is disjoint."""
    rows: list[tuple[Any, ...]] = []
    discovered = []
    candidates = max(_LEAST_CANDIDATES, 3 * top)
    if len(log):
        given = scope.window if scope else None
        times = GroupTimes(log, given)
        ladder, scope = ladder_of(times, is_given=scope is not None), scope or Scope.of_log(log, "inf", DISJOINT)
        with progress("Growing episodes") as shown:
            for each in islice(Discovery(times, ladder, scope, threads).episodes(), candidates):
                discovered.append(each)
                shown.advance(detail=f"{len(discovered)} so far")
        for window in sorted({each.window for each in discovered}):
            episodes = [each.episode for each in discovered if each.window == window]
            within = times.within(window)
            text = log.clock.describe(rounded_up(within, given))
            rows += [(*row, text) for row in _rows_of(within, replace(scope, window=window), episodes, threads)]
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    table = table.with_columns(duration=log.clock.durations(table["duration"]))
    table = table.filter(pl.col("surprise") >= _LEAST_SURPRISE).sort("surprise", "episode", descending=[True, False])
    return table.head(top), table.height > top or len(discovered) == candidates


def _rows_of(times: GroupTimes, scope: Scope, episodes: list[Episode], threads: int) -> Iterator[tuple[Any, ...]]:
    figures = [_figures_of(times, scope, episode) for episode in episodes]
    graph, nodes = EpisodeGraph.of(times.log.type_names, episodes)
    supports = np.array([support for support, _, _ in figures], np.float64)
    scores = zip(*against_chance(times, scope, graph, nodes, supports, threads), strict=True)
    for episode, (support, duration, groups), (expected, surprise) in zip(episodes, figures, scores, strict=True):
        yield episode.text, episode.size, support, expected, support / expected, surprise, duration, groups


def _figures_of(times: GroupTimes, scope: Scope, episode: Episode) -> tuple[int, float | None, int]:
    """An episode's support, the median length of its minimal occurrences, and the groups that have one."""
    events = np.concatenate([times.events_of(times.log.type_codes[name]) for name in episode.types])
    counter = PartCounter(times.log, scope, events)
    by_group = counter.supports_by_group([episode])
    ((firsts, lasts),) = counter.occurrences([episode])
    duration = float(np.median(counter.log.times[lasts] - counter.log.times[firsts])) if len(firsts) else None
    return int(by_group.supports.sum()), duration, len(by_group.groups)
