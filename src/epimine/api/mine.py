"""`mine`: every frequent episode."""

from typing import Any

import polars as pl

from epimine.api.inputs import AnyLog, Folder, MemorySite, opened
from epimine.counting.scope import Scope
from epimine.errors import EpimineError
from epimine.log.clock import Duration
from epimine.results.tables import episode_table, ranked
from epimine.search.options import DEFAULT_MAX_RESULTS, Share, TypeNames
from epimine.search.query import Query


def mine(
    log: AnyLog,
    *,
    window: Duration,
    kind: str = "serial",
    measure: str = "windows",
    min_support: int | None = None,
    min_frequency: Share | None = None,
    top: int | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    simultaneous: bool = False,
    repeats: bool = True,
    include: TypeNames | None = None,
    exclude: TypeNames | None = None,
    starts_with: str | None = None,
    ends_with: str | None = None,
    keep: str = "all",
    score: bool = False,
    max_results: int = DEFAULT_MAX_RESULTS,
    threads: int | None = None,
    memory: str | int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    spill_dir: Folder | None = None,
) -> pl.DataFrame:
    """Every episode of a kind whose support reaches the threshold, and no other.

    The columns are episode, size, support and frequency. Rows are ordered by support descending, then size,
    then text, whatever the number of threads. A search that passes `max_results` raises `EpimineError`; it
    never returns part of the answer.

    Parameters
    ----------
    window
        An occurrence lasts less than this: a number, a duration such as "5m" for dates, or "inf".
    kind
        "serial" (`A -> B`), "parallel" (`{A, B}`) or "composite" (any nesting of both).
    measure
        What a support counts: "windows", "minimal", "disjoint", "head" or "groups".
    min_support, min_frequency, top
        The threshold, or how many rows to return. With none of the three, `top` is 50.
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
    memory, client, scheduler, spill_dir
        Count in partitions on disk, in a folder under `spill_dir`: within a limit such as "2GB", or on a Dask
        cluster given as a `Client` or an address. The log should then come from `scan`. The answer is the same.
    """
    query = Query.of(
        kind=kind,
        simultaneous=simultaneous,
        min_support=min_support,
        min_frequency=min_frequency,
        top=top,
        min_size=min_size,
        max_size=max_size,
        repeats=repeats,
        include=include,
        exclude=exclude,
        starts_with=starts_with,
        ends_with=ends_with,
        keep=keep,
        max_results=max_results,
    )
    with opened(log, threads, memory, client, scheduler, spill_dir) as site:
        scope = Scope.of(site.clock, window, measure, min_gap, max_gap)
        if score and not isinstance(site, MemorySite):
            raise EpimineError(
                "--score needs the whole log in memory. Leave out --memory and --scheduler, or score a part of the log."
            )
        query.check(scope, site.ties, site.type_names)
        found, texts = ranked(site.frequent(scope, query), query.top, site.threads)
        table = episode_table(texts, found.sizes, found.supports, site.divisor(scope))
        return table.hstack(site.scores(scope, found)) if isinstance(site, MemorySite) and score else table
