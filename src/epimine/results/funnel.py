"""The table of a funnel: how many groups reach each step of an episode, and how soon."""

import numpy as np
import polars as pl

from epimine.counting.log_counter import LogCounter
from epimine.episodes import Episode


def funnel_table(counter: LogCounter, episode: Episode) -> pl.DataFrame:
    steps = [step.text for step in episode.steps]
    if episode.ends_with_absence:
        steps.append(" -> ".join(episode.links[-1].absences))
    rows = [
        (step, groups, float(np.median(delays)) if len(delays) else None)
        for step, (groups, delays) in zip(steps, counter.first_matches(episode), strict=False)
    ]
    table = pl.DataFrame(rows, {"step": pl.String, "groups": pl.Int64, "delay": pl.Float64}, orient="row")
    groups, is_first = pl.col("groups"), pl.int_range(pl.len()) == 0
    return table.select(
        "step",
        "groups",
        conversion=pl.when(is_first).then(1.0).otherwise(groups / groups.shift()).fill_nan(None),
        overall=pl.when(is_first).then(1.0).otherwise(groups / groups.first()).fill_nan(None),
        delay=counter.log.clock.durations(table["delay"]),
    )
