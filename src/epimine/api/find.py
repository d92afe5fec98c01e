"""`find`: where an episode occurs."""

import polars as pl

from epimine.api.inputs import Log, Question
from epimine.api.options import public
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import MINIMAL
from epimine.episodes import Episode, parse_asked
from epimine.log.clock import Duration
from epimine.runtime.arrays import later_by
from epimine.runtime.threads import thread_count


@public
def find(
    log: Log,
    episode: str | Episode,
    *,
    window: Duration = "inf",
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """The minimal occurrences of an episode: those that contain no other.

    The columns are group, start, end and rows, ordered by group and time. `rows` has the input row of each event
    of one match, in the order in which the episode's canonical text names them. Data rows count from 1.
    A pattern that ends with an absence adds the column deadline, which is empty if the absence has no end.

    Parameters
    ----------
    log
        From `read` or `scan`.
    episode
        An episode of any shape, such as "A -> {B, C}", or a pattern such as "A -[..5m]-> !B".
    window, min_gap, max_gap, threads
        As in `mine`.

    Examples
    --------
    >>> log = epimine.read({"time": [1, 2, 7, 9, 15], "event": ["A", "B", "A", "B", "A"]})
    >>> epimine.find(log, "A -> B", window=3).select("start", "end", "rows").rows()
    [(1, 2, [1, 2]), (7, 9, [3, 4])]
    """
    episode, threads = parse_asked(episode), thread_count(threads)
    log, scope = Question(window, MINIMAL, min_gap, max_gap, [episode]).load(log)
    matches = LogCounter(log, scope, threads).matches(episode)
    firsts, lasts = matches.min(axis=1), matches.max(axis=1)
    table = pl.DataFrame(
        {
            "group": log.group_names.gather(log.groups_of(firsts)),
            "start": log.clock.times(pl.Series(log.times[firsts])),
            "end": log.clock.times(pl.Series(log.times[lasts])),
            "rows": pl.Series(log.rows[matches]).cast(pl.List(pl.Int64)),
        }
    )
    if not episode.ends_with_absence:
        return table
    _, ahead = scope.absence_lengths(episode)
    deadlines = pl.Series([None] * len(lasts), dtype=pl.Int64) if ahead is None else later_by(log.times[lasts], ahead)
    return table.with_columns(deadline=log.clock.times(pl.Series(deadlines)))
