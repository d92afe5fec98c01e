"""`find`: where an episode occurs."""

import polars as pl

from epimine.api.inputs import require_log
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import MINIMAL
from epimine.counting.scope import Scope
from epimine.episodes import Episode, parse_asked
from epimine.log.clock import Duration
from epimine.log.eventlog import EventLog
from epimine.runtime.threads import thread_count
from epimine.search.query import warn_of_absent


def find(
    log: EventLog,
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
    """
    log, episode = require_log(log), parse_asked(episode)
    scope = Scope.of_log(log, window, MINIMAL, min_gap, max_gap)
    scope.check(episode, log.ties)
    warn_of_absent(episode.types, log.type_names)
    matches = LogCounter(log, scope, thread_count(threads)).matches(episode)
    firsts, lasts = matches.min(axis=1), matches.max(axis=1)
    return pl.DataFrame(
        {
            "group": log.group_names.gather(log.groups_of(firsts)),
            "start": log.clock.times(pl.Series(log.times[firsts])),
            "end": log.clock.times(pl.Series(log.times[lasts])),
            "rows": pl.Series(log.rows[matches]).cast(pl.List(pl.Int64)),
        }
    )
