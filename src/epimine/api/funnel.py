"""`funnel`: where groups drop out of an episode."""

import polars as pl

from epimine.api.inputs import Log, Question
from epimine.api.options import public
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import MINIMAL
from epimine.episodes import Episode, parse_asked
from epimine.errors import EpimineError
from epimine.log.clock import Duration
from epimine.results.funnel import funnel_table
from epimine.runtime.threads import thread_count


@public
def funnel(
    log: Log,
    episode: str | Episode,
    *,
    window: Duration = "inf",
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """How many groups reach each step of an episode: a row for each step, and one for an absence at its end.

    Parameters
    ----------
    log
        From `read` or `scan`.
    episode
        A flat serial episode or a pattern, such as "Visit -> Cart -> Card | Cash -> !Refund".
    window, min_gap, max_gap, threads
        As in `mine`. Without a window, the steps may take any time.

    Returns
    -------
    step, groups
        The step's text, and the number of groups that hold the episode as far as that step.
    conversion, overall
        Those groups as a share of the row before, and of the first row.
    delay
        The median time from the step before, in each group's match that ends first.

    Examples
    --------
    >>> rows = {"user": [1, 1, 2, 3, 3], "time": [0, 4, 1, 2, 8], "event": ["A", "B", "A", "A", "B"]}
    >>> epimine.funnel(epimine.read(rows, by="user"), "A -> B", window=10).select("step", "groups", "delay").rows()
    [('A', 3, None), ('B', 2, 5.0)]
    """
    episode, threads = parse_asked(episode), thread_count(threads)
    if not episode.is_flat_serial:
        raise EpimineError(f"A funnel's steps come one after another, so it takes no '{{…}}', as {episode} has.")
    log, scope = Question(window, MINIMAL, min_gap, max_gap, [episode]).load(log)
    return funnel_table(LogCounter(log, scope, threads), episode)
