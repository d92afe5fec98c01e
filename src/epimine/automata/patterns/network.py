"""Patterns as further nodes of a network, indexed by event type.

Each type that a pattern names has a *leaf*, whose matches are its events. So a forbidden event costs the same however
many patterns forbid it: steps and deadlines look it up. A step's node keeps the latest start for every end, and
patterns share the nodes of their common prefixes. A pattern's *root* has the occurrences that are certain.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from epimine.automata.layout import NODE, NONE, PATTERN, STEP, Records
from epimine.automata.network import Network
from epimine.counting.patterns.table import PatternTable, table_of
from epimine.counting.scope import Scope
from epimine.episodes import Episode, Link, Shape
from epimine.runtime.arrays import Ints, Longs

MARKER = -2  # in place of a leaf, for a type whose events are not the log's

PATTERN_NODE = np.dtype(
    [
        ("link", "i4"),  # in the table: the one before a step, or a root's last
        ("prefix", "i4"),
        ("root", "i4"),  # of a pattern that ends with this step; for a root, another with the same last step
        ("heads", "i4"),  # for a root, the node that queues its first steps for a window
        ("is_remembered", "?"),  # a later step reads its matches, or several events of one tick could repeat them
        ("is_alone", "?"),  # `!*` stands beside the step
        ("is_queued", "?"),  # its matches wait until the next step's lower bound is over
        ("queues_heads", "?"),
        ("has_deadline", "?"),
    ],
    align=True,
)


class PatternWiring(NamedTuple):
    table: PatternTable  # whose types are leaves
    nodes: Records  # for every node of the network, plain or not
    leaves: Ints  # for each type; NONE if no pattern names it
    starts: Longs  # an event of type t can fill the steps visits[starts[t]:starts[t + 1]]
    visits: Ints
    any_leaf: int  # has a match for every instant, ranked by its number of events; NONE if no pattern has `!*`
    open_tick: int  # the key of the cell that queues the events of a tick until it is over; NONE if they need not wait
    shares_time: bool  # whether a tick is over in every group once an event has another time


class PatternNetwork(Network):
    """The nodes of the plain episodes come first, and then those of the patterns."""

    def __init__(self, episodes: Sequence[Episode], scope: Scope) -> None:
        self.patterns = [episode for episode in episodes if episode.is_pattern]
        for_plain = [episode for episode in episodes if not episode.is_pattern]
        names = list(dict.fromkeys(name for pattern in self.patterns for name in pattern.named_types))
        super().__init__(for_plain, scope, more_types=names)
        self._records: list[dict[str, Any]] = [{}] * len(self.nodes)
        self._keys: dict[Hashable, int] = {}
        self._visited: list[list[int]] = [[] for _ in self.types]
        self._leaves = {name: self._pattern_node(("leaf", name)) for name in names}
        self._any_leaf, self._open_tick = self._pattern_node("any"), self._pattern_node("open")
        link_starts = self.table(scope).link_starts.tolist()
        roots = iter([self._add_pattern(*each, scope) for each in zip(self.patterns, link_starts, strict=False)])
        plain_roots = iter(self.roots)
        self.roots = np.array([next(roots if episode.is_pattern else plain_roots) for episode in episodes], np.int64)

        added = np.zeros(len(self._records) - len(self.nodes), NODE)
        added["kind"], added["left"], added["right"] = PATTERN, NONE, NONE
        added["kind"][: len(names)], added["right"][: len(names)] = STEP, [self.types[name] for name in names]
        self.nodes = np.concatenate([self.nodes, added])
        self.nodes["is_episode"][self.roots] = True
        # One event may end a tick, in which every step may be filled, and then fill steps itself.
        self.most_visits += 2 * (len(added) + sum(pattern.size for pattern in self.patterns))

    def table(self, scope: Scope) -> PatternTable:
        return table_of(self.patterns, self._leaves, scope)

    def wiring(self, scope: Scope, markers: Collection[str], merges_ties: bool, shares_time: bool) -> PatternWiring:
        nodes = np.zeros(len(self._records), PATTERN_NODE)
        nodes["prefix"] = nodes["root"] = nodes["heads"] = NONE
        for number, record in enumerate(self._records):
            for name, value in record.items():
                nodes[name][number] = value
        links = [link for pattern in self.patterns for link in pattern.links]
        return PatternWiring(
            self.table(scope),
            nodes,
            np.array([MARKER if name in markers else self._leaves.get(name, NONE) for name in self.types], np.int32),
            np.cumsum([0, *map(len, self._visited)]),
            np.array([node for visited in self._visited for node in visited], np.int32),
            any_leaf=self._any_leaf if any(link.all_absent for link in links) else NONE,
            open_tick=self._open_tick if merges_ties and any(link.has_absence for link in links) else NONE,
            shares_time=shares_time,
        )

    def _add_pattern(self, pattern: Episode, first_link: int, scope: Scope) -> int:
        links, limits, last = pattern.all_links, scope.limits(pattern), len(pattern.steps)
        prefix = heads = NONE
        if scope.measure.counts_starts and scope.window is not None:
            first = pattern.steps[0]
            heads = self._pattern_node(
                ("heads", first), first.types, link=first_link, is_remembered=True, is_queued=True, queues_heads=True
            )
        for place, step in enumerate(pattern.steps):
            is_alone, least = links[place].all_absent or links[place + 1].all_absent, limits[place + 1].least
            if place == 0 < last - 1 and step.shape is Shape.EVENT and not self._asks_more(links, least, scope):
                prefix = self._leaves[step.name]
                continue
            key = (prefix, links[place], step, is_alone, least)
            fields = {"link": first_link + place, "prefix": prefix, "is_alone": is_alone, "is_queued": least > 0}
            prefix = self._pattern_node(key, step.types, **fields)
            if place < last - 1 or step.shape is not Shape.EVENT or scope.measure.counts_starts:
                self._records[prefix]["is_remembered"] = True
        others = self._records[prefix].get("root", NONE)
        fields = {"link": first_link + last, "root": others, "heads": heads, "has_deadline": pattern.ends_with_absence}
        root = self._pattern_node(("root", pattern), (), **fields)
        self._records[prefix]["root"] = max(root, others)  # a pattern that is given twice has one root
        return root

    @staticmethod
    def _asks_more(links: Sequence[Link], least: int, scope: Scope) -> bool:
        """Whether a first step needs more than its type's leaf holds."""
        return links[0].has_absence or links[1].all_absent or least > 0 or scope.measure.counts_starts

    def _pattern_node(self, key: Hashable, types: Sequence[str] = (), **fields: Any) -> int:
        number = self._keys.setdefault(key, len(self._records))
        if number == len(self._records):
            self._records.append(fields)
            for name in types:
                self._visited[self.types[name]].append(number)
        return number
