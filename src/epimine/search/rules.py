"""Rules: each episode with each of its antecedents."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epimine.counting.counter import Counter
from epimine.counting.evaluate import DELAY
from epimine.counting.evaluator import supports_of
from epimine.errors import EpimineError
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import want_operands
from epimine.graph.splits import list_splits
from epimine.runtime.arrays import Integers, Ints, Longs, Supports, grown, spread
from epimine.search.threshold import Found


class Rules(NamedTuple):
    rows: Longs  # each rule's episode, as an index into the episodes given
    antecedents: Ints
    rests: Ints
    antecedent_supports: Supports

    def where(self, kept: np.ndarray | slice) -> "Rules":
        return Rules._make(column[kept] for column in self)


def confident_rules(found: Found, counter: Counter, min_confidence: Fraction, most: int) -> Rules:
    """In the order of the episodes."""
    graph, scope = found.graph, counter.scope
    # Here a sub-episode that is no prefix can be rarer than its episode, which would give a confidence over 1.
    prefixes_only = scope.measure in ("head", "minimal") or scope.max_gap is not None
    starts, splits = _splits(found, prefixes_only, most)
    rows, places = spread(starts[found.nodes], starts[found.nodes + 1])
    is_proper = (splits[places] >= 0).all(axis=1)
    rows, (antecedents, rests) = rows[is_proper], splits[places[is_proper]].T

    known = np.full(len(graph), -1, found.supports.dtype)
    known[found.nodes] = found.supports
    unknown = np.unique(antecedents[known[antecedents] < 0])
    counted = supports_of(counter, graph, unknown)
    known = known.astype(np.result_type(known, counted), copy=False)
    known[unknown] = counted

    supports, bases = found.supports[rows], known[antecedents]
    if int(known.max(initial=0)) * min_confidence.denominator >= 2**63:
        supports, bases = supports.astype(object), bases.astype(object)
    passes = supports * min_confidence.denominator >= bases * min_confidence.numerator
    return Rules(rows, antecedents, rests, known[antecedents]).where(passes)


def _splits(found: Found, prefixes_only: bool, most: int) -> tuple[Longs, Ints]:
    graph = found.graph
    wanted = np.zeros(len(graph), np.bool_)
    wanted[found.nodes] = True
    want_operands(graph.nodes, wanted)
    starts, splits = np.zeros(len(wanted) + 1, np.int64), np.empty((4 * len(wanted), 2), np.int32)
    done, room = 0, len(wanted) + 1024
    while done < len(wanted):
        table, before = graph.table(room), done
        done = list_splits(table, wanted, prefixes_only, starts, splits, np.zeros(len(table.nodes) + 1, np.int32), done)
        if done == before:
            splits, room = grown(splits, 2 * len(splits), starts[done]), 2 * room
        if max(starts[done] - 2 * np.count_nonzero(wanted[:done]), (room - len(wanted) - 1024) // 64) > most:
            raise EpimineError(
                f"The {len(found.nodes):,} episodes give more rules than --max-results {most:,}. "
                "Set a --max-size, raise --min-support or --min-frequency, or use --keep closed."
            )
    return starts, splits


def measured_once(counter: Counter, graph: EpisodeGraph, nodes: Integers) -> Supports:
    """The support of each node, of which many may be the same."""
    distinct, places = np.unique(nodes, return_inverse=True)
    return supports_of(counter, graph, distinct)[places]


def total_delays(counter: Counter, graph: EpisodeGraph, episodes: Longs, antecedents: Ints) -> Supports:
    """Summed over each episode's minimal occurrences, the time from the end of its antecedent to its own."""
    order = np.argsort(episodes, kind="stable")
    delays = counter.measure(graph, candidates_of(DELAY, episodes[order], antecedents[order]), "Timing rules")
    delays[order] = delays.copy()
    return delays
