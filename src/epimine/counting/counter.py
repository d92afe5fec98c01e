"""What every log can be asked, whether it is in memory or in partitions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress

import numpy as np

from epimine.counting.measures import Measure
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import LEFT, RIGHT
from epimine.runtime.arrays import Integers, Ints, Longs, Supports

BYTES_PER_PAIR = 64  # while a row of `neighbours` is copied and sorted


class Counter(ABC):
    """Counts on one log in one scope. `LogCounter` adds the questions that need the whole log in memory.

    Features give it `Episode`s, and never learn how they are matched. Searches give it the nodes of their own graph,
    since they have too many episodes to make an object of each.
    """

    scope: Scope
    type_names: Sequence[str]
    candidates_per_pass: int  # how many a search may give to `count` at once

    def supports(self, episodes: Sequence[Episode]) -> Supports:
        """The support of each episode. One that names a type which the log lacks has 0."""
        plain, patterns, places = plain_and_patterns(episodes)
        supports = self.node_supports(*EpisodeGraph.of(self.type_names, plain))
        return np.concatenate([supports, self.pattern_supports(patterns)])[places] if patterns else supports

    def node_supports(self, graph: EpisodeGraph, nodes: Integers) -> Supports:
        order, candidates = in_counting_order(graph, nodes)
        supports = self.count(graph, candidates)
        supports[order] = supports.copy()
        return supports

    @abstractmethod
    def count(self, graph: EpisodeGraph, candidates: Ints, label: str | None = "Counting") -> Supports:
        """The support of each row (op, left, right); `evaluate.count_candidates` has the details."""

    @abstractmethod
    def pattern_supports(self, patterns: Sequence[Episode]) -> Supports:
        """Patterns have no nodes, and a matcher of their own."""

    @abstractmethod
    def under(self, measure: Measure) -> "Counter":
        """A counter of the same log, window and gaps under another measure."""

    @abstractmethod
    def divisor(self) -> int:
        """What a support is divided by to give a frequency."""

    @abstractmethod
    def neighbours(self, hubs: Ints, least: int) -> Longs:
        """Rows (HUB, NEIGHBOUR, EVENTS) that cover each type with `least` events near those of a hub.

        The hubs are types, in rising order.
        """


def plain_and_patterns(episodes: Sequence[Episode]) -> tuple[list[Episode], list[Episode], Longs]:
    """The episodes of each kind, and the place of every episode if the patterns follow the others."""
    kinds = [episode.is_pattern for episode in episodes]
    plain = [episode for episode, is_pattern in zip(episodes, kinds, strict=True) if not is_pattern]
    return plain, list(compress(episodes, kinds)), np.argsort(np.argsort(kinds, kind="stable"))


def in_counting_order(graph: EpisodeGraph, nodes: Integers) -> tuple[Longs, Ints]:
    """An order of the nodes in which those with one left operand are adjacent, and their rows in that order.

    Such rows share the operand's list and one sweep of its neighbourhood.
    """
    order = np.argsort(graph.nodes[nodes, LEFT], kind="stable")
    return order, graph.nodes[nodes[order], : RIGHT + 1]


def added(totals: Supports, supports: Supports) -> Supports:
    """The sums, exact at any size."""
    is_wide = int(totals.max(initial=0)) + int(supports.max(initial=0)) >= 2**62
    return (totals.astype(object) if is_wide else totals) + supports
