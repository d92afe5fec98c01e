"""`mine`: every frequent episode."""

from typing import Unpack

import polars as pl

from epimine.api.inputs import AnyLog, Question, opened
from epimine.api.options import MiningKeywords, ResourceKeywords, SearchKeywords, only, public
from epimine.counting.measures import DEFAULT_MEASURE, MeasureName
from epimine.errors import EpimineError, yes_or_no
from epimine.log.clock import Duration
from epimine.results.tables import episode_table, first_rows, ranked
from epimine.search.backend import MemoryBackend
from epimine.search.query import Query
from epimine.search.strategy import frequent_episodes


@public
def mine(
    log: AnyLog,
    *,
    window: Duration,
    measure: MeasureName = DEFAULT_MEASURE,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    score: bool = False,
    **options: Unpack[MiningKeywords],
) -> pl.DataFrame:
    """Every episode of a kind whose support reaches the threshold, and no other.

    The columns are episode, size, support and frequency. Rows are ordered by support descending, then size,
    then text, whatever the number of threads. A search that passes `max_results` raises `EpimineError`; it
    never returns part of the answer.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window
        An occurrence lasts less than this: a number, a duration such as "5m" for dates, or "inf".
    kind
        "serial" (`A -> B`), "parallel" (`{A, B}`) or "composite" (any nesting of both).
    measure
        What a support counts: "windows", "minimal", "disjoint", "head" or "groups".
    min_support, min_frequency, top
        The threshold, or how many rows to return. With none of the three, `top` is 50.
    min_size, max_size
        The fewest and the most events in an episode.
    min_gap, max_gap
        Inclusive bounds on the time between consecutive steps.
    simultaneous
        Let a serial step be several types at one tick: `A & B`.
    repeats, include, exclude, starts_with, ends_with
        Whether a type may occur twice, and the types that an episode must or must not have.
    keep
        "closed" drops an episode when a more specific one has the same support; "maximal", when there is any.
    score
        Add the columns expected, lift and surprise, which compare each support with chance.
    max_results
        The most rows that the answer may have.
    threads
        Use at most this many threads. The default is all cores.
    memory, client, scheduler, spill_dir
        Count in partitions on disk, in a folder under `spill_dir`: within a limit such as "2GB", or on a Dask
        cluster given as a `Client` or an address. The log should then come from `scan`. The answer is the same.

    Examples
    --------
    >>> log = epimine.read({"time": [1, 2, 7, 9, 15], "event": ["A", "B", "A", "B", "A"]})
    >>> found = epimine.mine(log, window=3, measure="disjoint", min_support=2)
    >>> found.select("episode", "support").rows()
    [('A', 3), ('B', 2), ('A -> B', 2)]
    """
    query, score = Query.of(**only(SearchKeywords, options)), yes_or_no(score, "score")
    with opened(log, **only(ResourceKeywords, options)) as source:
        if score and not source.is_in_memory:
            raise EpimineError(
                "--score needs the whole log in memory. Leave out --memory and --scheduler, or score a part of the log."
            )
        backend, scope = Question(window, measure, min_gap, max_gap, query=query).ask(source)
        answer, divisor = frequent_episodes(backend, scope, query), backend.divisor(scope)
        if not (score and isinstance(backend, MemoryBackend)):
            return episode_table(*first_rows(answer, query.top, backend.threads), divisor, backend.threads)
        from epimine.significance.score import scores

        found, texts = ranked(answer, query.top, backend.threads)
        table = episode_table(texts, found.sizes, found.supports, divisor)
        return table.hstack(scores(backend.log, scope, *found, backend.threads))
