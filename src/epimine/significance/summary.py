"""The table of `summarize`: the episodes that the search finds, each measured on the whole log."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np
import polars as pl

from epimine.counting.measures import DISJOINT
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Floats
from epimine.runtime.messages import progress
from epimine.significance.discovery import Discovered, Discovery, PartCounter
from epimine.significance.group_times import GroupTimes
from epimine.significance.ladder import ladder_of, rounded_up
from epimine.significance.score import Chance, against_chance
from epimine.significance.surrogates import can_stretch

_LEAST_CANDIDATES = 60
_LEAST_SURPRISE = 2
# Of a pair's excess over the rotated copies, the nudged ones keep 44% if it is real, and most if it is due to storms.
_MOST_KEPT = 2 / 3
_EVENTS_SCORED_TOGETHER = 200_000  # in one copy, which bounds its memory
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
        for batch in _batches(times, discovered):
            for each, row in zip(batch, _rows_of(times, scope, batch, threads), strict=True):
                rows.append((*row, log.clock.describe(rounded_up(times, each.window, given))))
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    table = table.with_columns(duration=log.clock.durations(table["duration"]))
    table = table.filter(pl.col("surprise") >= _LEAST_SURPRISE).sort("surprise", "episode", descending=[True, False])
    return table.head(top), table.height > top or len(discovered) == candidates


def _batches(times: GroupTimes, discovered: list[Discovered]) -> list[list[Discovered]]:
    """Episodes that one set of copies can score, by rising window. A small copy costs little more than an empty one."""
    batches: list[list[Discovered]] = []
    held = 0
    for window, group in groupby(sorted(discovered, key=lambda each: each.window), lambda each: each.window):
        alike = list(group)
        names = {name for each in alike for name in each.episode.types}
        events = sum(len(times.events_of(times.log.type_codes[name])) for name in names)
        if (
            not batches
            or held + events > _EVENTS_SCORED_TOGETHER
            or not can_stretch(times, batches[-1][0].window, window)
        ):
            batches.append([])
            held = 0
        batches[-1] += alike
        held += events
    return batches


def _rows_of(times: GroupTimes, scope: Scope, batch: list[Discovered], threads: int) -> Iterator[tuple[Any, ...]]:
    figures = [_figures_of(times, replace(scope, window=each.window), each.episode) for each in batch]
    graph, nodes = EpisodeGraph.of(times.log.type_names, [each.episode for each in batch])
    supports = np.array([support for support, _, _ in figures], np.float64)
    windows = np.array([each.window for each in batch])
    chance = against_chance(times, replace(scope, window=batch[-1].window), graph, nodes, windows, supports, threads)
    scores = zip(chance.expected, _surprises(batch, supports, chance), strict=True)
    for (episode, *_), (support, duration, groups), (expected, surprise) in zip(batch, figures, scores, strict=True):
        yield episode.text, episode.size, support, expected, support / expected, surprise, duration, groups


def _surprises(batch: list[Discovered], supports: Floats, chance: Chance) -> Floats:
    """Those of `--score`, except for pairs of which the nudged copies keep too much to prove anything.

    A pair's link was tested against the same surroundings with no such loss, so that test takes their place.
    """
    is_undecided = chance.surprise < _LEAST_SURPRISE
    is_undecided &= chance.nudged - chance.rotated <= _MOST_KEPT * (supports - chance.rotated)
    of_links = np.minimum([each.pair_surprise for each in batch], chance.against_rotated)
    return np.where(is_undecided, of_links, chance.surprise)


def _figures_of(times: GroupTimes, scope: Scope, episode: Episode) -> tuple[int, float | None, int]:
    """An episode's support, the median length of its minimal occurrences, and the groups that have one."""
    events = np.concatenate([times.events_of(times.log.type_codes[name]) for name in episode.types])
    counter = PartCounter(times.log, scope, events)
    by_group = counter.supports_by_group([episode])
    ((firsts, lasts),) = counter.occurrences([episode])
    duration = float(np.median(counter.log.times[lasts] - counter.log.times[firsts])) if len(firsts) else None
    return int(by_group.supports.sum()), duration, len(by_group.groups)
