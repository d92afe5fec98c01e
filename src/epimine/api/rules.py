"""`rules`: when part of an episode occurs, how often does the whole?"""

from dataclasses import replace
from typing import Unpack

import polars as pl

from epimine.api.inputs import AnyLog, Question, opened
from epimine.api.options import MiningKeywords, ResourceKeywords, SearchKeywords, only, public
from epimine.counting.measures import MeasureName, measure_for_rules
from epimine.errors import EpimineError, exact_share, yes_or_no
from epimine.log.clock import Duration
from epimine.results.rules import rule_table
from epimine.results.tables import ranked
from epimine.runtime.messages import counted, note
from epimine.search.options import Share
from epimine.search.query import Query
from epimine.search.rules import confident_rules
from epimine.search.strategy import frequent_episodes

_MANY_EPISODES = 3_000


@public
def rules(
    log: AnyLog,
    *,
    window: Duration,
    measure: MeasureName | None = None,
    min_confidence: Share = 0,
    forward: bool = False,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    **options: Unpack[MiningKeywords],
) -> pl.DataFrame:
    """The rules antecedent => episode, for the episodes that `mine` finds with the same options.

    Under "head" (the default for serial episodes), under "minimal" and with `max_gap`, an antecedent is a prefix.
    Otherwise it is any episode left by deleting events. Rows are in the order of `mine`, and `top` counts rules.

    Parameters
    ----------
    log
        From `read` or `scan`.
    min_confidence
        Keep the rules with at least this confidence, from 0 to 1.
    forward
        Keep the rules whose antecedent is a prefix, so that the rest comes after it.
    window, measure, min_gap, max_gap, **options
        As in `mine`.

    Returns
    -------
    antecedent, episode, support
        The support is the episode's.
    confidence
        support(episode) / support(antecedent).
    lift
        The confidence divided by the share of all windows that hold the rest of the episode; of all groups, under
        the measure "groups" or an endless window.
    delay
        The mean time from the end of the antecedent to the end of the episode, over its minimal occurrences.
    consequent
        The steps after the antecedent, where that is a prefix.

    Examples
    --------
    >>> log = epimine.read({"time": [1, 2, 7, 9, 15], "event": ["A", "B", "A", "B", "A"]})
    >>> epimine.rules(log, window=3, min_confidence=0.5).select("antecedent", "episode", "confidence").rows()
    [('A', 'A -> B', 0.6666666666666666)]
    """
    query, least = Query.of(**only(SearchKeywords, options)), exact_share(min_confidence, "--min-confidence")
    query, top = replace(query, min_size=max(query.min_size, 2)), query.top
    if yes_or_no(forward, "--forward") and query.kind == "parallel":
        raise EpimineError("--forward keeps the rules whose antecedent comes first, and --kind parallel has no order.")
    default = measure_for_rules(query.kind == "serial", min_gap is not None or max_gap is not None)
    with opened(log, **only(ResourceKeywords, options)) as source:
        backend, scope = Question(window, measure or default, min_gap, max_gap, query=query).ask(source)
        counter = backend.counter(scope)
        while True:
            found, _ = ranked(frequent_episodes(backend, scope, query), query.top)
            confident = confident_rules(found, counter, least, query.max_results, forward)
            if top is None or query.top is None or len(confident.rows) >= top or len(found.nodes) < query.top:
                return rule_table(found, confident, counter, backend.clock, top)
            if query.top >= _MANY_EPISODES:
                note(
                    f"The first {query.top:,} episodes give only {counted(len(confident.rows), 'rule')}, so the search "
                    "widens. --min-support or --max-size would bound it."
                )
            query = replace(query, top=4 * query.top)
