"""`count`: the support of given episodes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np
import polars as pl

from epimine.api.inputs import AnyLog, OpenLog, Question, opened, preview
from epimine.api.options import Episodes, ResourceKeywords, public
from epimine.counting.measures import DEFAULT_MEASURE, DISJOINT, MeasureName
from epimine.episodes import Episode, parse_all
from epimine.errors import EpimineError, yes_or_no
from epimine.log.clock import Duration
from epimine.reading.scanned import ScannedLog
from epimine.results.tables import episode_table, support_column
from epimine.runtime.arrays import Supports

if TYPE_CHECKING:
    from epimine.automata.counting import Counts


@public
def count(
    log: AnyLog,
    episode: Episodes,
    *,
    window: Duration,
    measure: MeasureName = DEFAULT_MEASURE,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    occurrences: bool = False,
    one_pass: bool = False,
    **resources: Unpack[ResourceKeywords],
) -> pl.DataFrame:
    """The support of one episode or several, of any shape, in the order given.

    The columns are episode, size, support and frequency. An episode that never occurs has a support of 0.

    Parameters
    ----------
    log
        From `read` or `scan`.
    episode
        An episode such as "A -> {B, C}", or several.
    window, measure, min_gap, max_gap, **resources
        As in `mine`.
    occurrences
        Add the column occurrences: how many there are that do not overlap.
    one_pass
        Count a log from `scan` as it is read, in memory bounded by the window. Each group must be in time order.

    Examples
    --------
    >>> log = epimine.read({"time": [1, 2, 7, 9], "event": ["A", "B", "A", "B"]})
    >>> epimine.count(log, ["A -> B", "B -> A"], window=3, measure="disjoint").rows()
    [('A -> B', 2, 2, 0.5), ('B -> A', 2, 0, 0.0)]
    """
    episodes, occurrences = parse_all(episode), yes_or_no(occurrences, "occurrences")
    question = Question(window, measure, min_gap, max_gap, episodes)
    with opened(log, **resources) as source:
        if yes_or_no(one_pass, "one_pass"):
            counts = _in_one_pass(source, question)
            table = _count_table(episodes, np.array(counts.supports, object), counts.divisor)
            return _with_occurrences(table, np.array(counts.disjoint, np.int64)) if occurrences else table
        backend, scope = question.ask(source)
        counter = backend.counter(scope)
        table = _count_table(episodes, counter.supports(episodes), counter.divisor())
        if not occurrences:
            return table
        return _with_occurrences(table, backend.counter(scope.under(DISJOINT)).supports(episodes))


def _in_one_pass(source: OpenLog, question: Question) -> "Counts":
    from epimine.automata.one_pass import count_source

    log = source.log
    if not isinstance(log, ScannedLog):
        raise EpimineError(
            "one_pass counts a log as it is read, and this one has been read. Make it with epimine.scan."
        )
    if source.asks_for_partitions:
        raise EpimineError("one_pass uses no partitions, so it takes none of memory, client and scheduler.")
    question.check(preview(log))
    counts = count_source(log.source, log.options, question.episodes, question.scope_on)
    source.description = counts.description
    return counts


def _count_table(episodes: Sequence[Episode], supports: Supports, divisor: int) -> pl.DataFrame:
    texts = pl.Series([episode.text for episode in episodes], dtype=pl.String)
    return episode_table(texts, np.array([episode.size for episode in episodes], np.int64), supports, divisor)


def _with_occurrences(table: pl.DataFrame, disjoint: Supports) -> pl.DataFrame:
    return table.with_columns(support_column(disjoint, "occurrences"))
