"""The table of rules."""

import numpy as np
import polars as pl

from epimine.counting.counter import Counter
from epimine.counting.measures import GROUPS, MINIMAL, WINDOWS
from epimine.log.clock import Clock
from epimine.results.tables import ratios, sorting_order, support_column
from epimine.search.rules import Rules, are_prefixes, counted_once, total_delays
from epimine.search.threshold import Found


def rule_table(found: Found, rules: Rules, counter: Counter, clock: Clock, top: int | None) -> pl.DataFrame:
    """The first `top` rules: in the order of `found`, and for each episode by its antecedents' size, then text."""
    graph = found.graph
    texts = graph.texts(np.concatenate([rules.antecedents, found.nodes]))
    antecedent_texts, episode_texts = texts[: len(rules.rows)], texts[len(rules.rows) :]
    order = sorting_order(rules.rows, graph.sizes[rules.antecedents], antecedent_texts)[:top]
    rules = rules.where(order)
    episodes, supports = found.nodes[rules.rows], found.supports[rules.rows]
    confidences = ratios(supports, rules.antecedent_supports)

    scope = counter.scope
    anywhere = counter.under(GROUPS if scope.measure.once_per_group or scope.window is None else WINDOWS)
    chances = ratios(counted_once(anywhere, graph, rules.rests), max(anywhere.divisor(), 1))
    minimal = counter.under(MINIMAL)
    delays = ratios(total_delays(minimal, graph, episodes, rules.antecedents), counted_once(minimal, graph, episodes))
    rests, places = np.unique(rules.rests, return_inverse=True)
    consequents = (
        graph.texts(rests).gather(places).set(pl.Series(~are_prefixes(graph, rules.antecedents, episodes)), None)
    )
    return pl.DataFrame(
        {
            "antecedent": antecedent_texts.gather(order),
            "episode": episode_texts.gather(rules.rows),
            "support": support_column(supports),
            "confidence": confidences,
            "lift": (pl.Series(confidences) / pl.Series(chances).replace(0.0, None)),
            "delay": clock.durations(pl.Series(delays)),
            "consequent": consequents,
        }
    )
