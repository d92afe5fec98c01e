"""Rules: each episode with each of its antecedents."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epimine.counting.counter import Counter
from epimine.counting.evaluate import DELAY
from epimine.errors import EpimineError
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import LEFT, OP, SERIAL
from epimine.graph.splits import splits_of
from epimine.runtime.arrays import Flags, Integers, Ints, Longs, Supports
from epimine.search.threshold import Found


class Rules(NamedTuple):
    rows: Longs  # each rule's episode, as an index into the episodes given
    antecedents: Ints
    rests: Ints
    antecedent_supports: Supports

    def where(self, kept: np.ndarray | slice) -> "Rules":
        return Rules._make(column[kept] for column in self)


def confident_rules(found: Found, counter: Counter, min_confidence: Fraction, most: int, forward: bool) -> Rules:
    """In the order of the episodes. With `forward`, only those whose antecedent is a prefix."""
    graph = found.graph
    # Where a sub-episode that is no prefix can be rarer than its episode, its rule could have a confidence over 1.
    splits = splits_of(graph, found.nodes, forward or not counter.scope.is_monotone, most)
    if splits is None:
        raise EpimineError(
            f"The {len(found.nodes):,} episodes give more rules than --max-results {most:,}. "
            "Set a --max-size, raise --min-support or --min-frequency, or use --keep closed."
        )
    rows, antecedents, rests = splits

    known = np.full(len(graph), -1, found.supports.dtype)
    known[found.nodes] = found.supports
    unknown = np.unique(antecedents[known[antecedents] < 0])
    counted = counter.node_supports(graph, unknown)
    known = known.astype(np.result_type(known, counted), copy=False)
    known[unknown] = counted

    supports, bases = found.supports[rows], known[antecedents]
    if int(known.max(initial=0)) * min_confidence.denominator >= 2**63:
        supports, bases = supports.astype(object), bases.astype(object)
    passes = supports * min_confidence.denominator >= bases * min_confidence.numerator
    return Rules(rows, antecedents, rests, known[antecedents]).where(passes)


def are_prefixes(graph: EpisodeGraph, antecedents: Ints, episodes: Integers) -> Flags:
    """Whether each antecedent is the first steps of its episode. A serial node is its prefix and one more step."""
    found = np.zeros(len(episodes), np.bool_)
    while (is_serial := graph.nodes[episodes, OP] == SERIAL).any():
        episodes = np.where(is_serial, graph.nodes[episodes, LEFT], episodes)
        found |= episodes == antecedents
    return found


def counted_once(counter: Counter, graph: EpisodeGraph, nodes: Integers) -> Supports:
    """The support of each node, of which many may be the same."""
    distinct, places = np.unique(nodes, return_inverse=True)
    return counter.node_supports(graph, distinct)[places]


def total_delays(counter: Counter, graph: EpisodeGraph, episodes: Longs, antecedents: Ints) -> Supports:
    """Summed over each episode's minimal occurrences, the time from the end of its antecedent to its own."""
    order = np.argsort(episodes, kind="stable")
    delays = counter.count(graph, candidates_of(DELAY, episodes[order], antecedents[order]), "Timing rules")
    delays[order] = delays.copy()
    return delays
