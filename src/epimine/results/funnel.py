"""The table of a funnel: how many groups reach each step of an episode, and how soon."""

import numpy as np
import polars as pl

from epimine.counting.log_counter import LogCounter
from epimine.episodes import Episode
from epimine.runtime.arrays import Longs


def funnel_table(counter: LogCounter, episode: Episode) -> pl.DataFrame:
    rows: list[tuple[str, int, float | None]] = []
    for size, step in enumerate(episode.steps, 1):
        times = counter.log.times[_first_matches(counter, episode.prefix(size))]
        delay = None
        if size > 1 and len(times):
            delays = times[:, -step.size :].max(axis=1) - times[:, : -step.size].max(axis=1)
            delay = float(np.median(delays.view(np.uint64)))
        rows.append((step.text, len(times), delay))
    if episode.ends_with_absence:
        rows.append((" -> ".join(episode.links[-1].absences), len(_first_matches(counter, episode)), None))
    table = pl.DataFrame(rows, {"step": pl.String, "groups": pl.Int64, "delay": pl.Float64}, orient="row")
    groups, is_first = pl.col("groups"), pl.int_range(pl.len()) == 0
    return table.select(
        "step",
        "groups",
        conversion=pl.when(is_first).then(1.0).otherwise(groups / groups.shift()).fill_nan(None),
        overall=pl.when(is_first).then(1.0).otherwise(groups / groups.first()).fill_nan(None),
        delay=counter.log.clock.durations(table["delay"]),
    )


def _first_matches(counter: LogCounter, episode: Episode) -> Longs:
    """For each group that has a match, the one that ends first."""
    matches = counter.matches(episode)
    firsts = np.searchsorted(matches[:, 0], counter.log.group_starts)
    return matches[firsts[:-1][firsts[:-1] < firsts[1:]]]
