"""Episodes as one network of small machines, indexed by event type.

A serial episode is an automaton whose states keep their latest start, and a parallel one starts at the earliest of its
parts' latest starts. A composite step needs no history of its prefix, because `X -> {B, C}` occurs exactly where
`{X -> B, X -> C}` does: each branch takes its own copy of the start. Episodes share the nodes that they have in common.
"""

from collections.abc import Sequence

import numpy as np

from epimine.automata.layout import BOTH, NODE, NONE, STEP, TOGETHER
from epimine.counting.scope import Scope
from epimine.episodes import Episode, Shape


class Network:
    """Nodes, with every part before its whole. An event of type t can change only `visits[starts[t]:starts[t + 1]]`."""

    def __init__(self, episodes: Sequence[Episode], scope: Scope, more_types: Sequence[str] = ()) -> None:
        self.types: dict[str, int] = {}
        self._numbers: dict[tuple[int, int, int], int] = {}  # the right of a STEP is its type
        self._firsts: list[int] = []
        self._triggers: list[frozenset[int]] = []  # the types that can end each node
        self.roots = np.array([self._add(episode, NONE) for episode in episodes], np.int64)
        for name in more_types:
            self.types.setdefault(name, len(self.types))

        self.nodes = nodes = np.zeros(len(self._numbers), NODE)
        nodes["kind"], nodes["left"], nodes["right"] = np.array(list(self._numbers), np.int32).reshape(-1, 3).T
        nodes["first"] = self._firsts
        nodes["is_episode"][self.roots] = True
        nodes["keeps_every_end"] = scope.max_gap is not None
        for side in ("left", "right"):
            nodes["keeps_every_end"][nodes[side][nodes["kind"] == TOGETHER]] = True
        if scope.min_gap:
            nodes["is_delayed"][nodes["left"][(nodes["kind"] == STEP) & (nodes["left"] != NONE)]] = True
        elif scope.measure.counts_starts and scope.window is not None:
            nodes["is_delayed"][nodes["first"][self.roots]] = True

        by_type: list[list[int]] = [[] for _ in self.types]
        for node, triggers in enumerate(self._triggers):
            for code in triggers:
                by_type[code].append(node)
        self.starts = np.cumsum([0, *map(len, by_type)])
        self.visits = np.array([node for visited in by_type for node in visited], np.int32)
        self.most_visits = max(map(len, by_type), default=0)

    def _add(self, episode: Episode, prefix: int) -> int:
        """The node of `prefix -> episode`. It recurses by nesting only, which the parser limits."""
        if episode.shape is Shape.EVENT:
            code = self.types.setdefault(episode.name, len(self.types))
            return self._node((STEP, prefix, code), frozenset([code]), prefix)
        if episode.shape is Shape.SERIAL:
            for part in episode.parts:
                prefix = self._add(part, prefix)
            return prefix
        kind = BOTH if episode.shape is Shape.PARALLEL else TOGETHER
        level = [self._add(part, prefix) for part in episode.parts]
        while len(level) > 1:  # in pairs, so that an event passes a logarithmic number of them
            pairs = zip(level[::2], level[1::2], strict=False)
            joined = [self._node((kind, a, b), self._triggers[a] | self._triggers[b], prefix) for a, b in pairs]
            level = joined + level[2 * len(joined) :]
        return level[0]

    def _node(self, key: tuple[int, int, int], triggers: frozenset[int], prefix: int) -> int:
        number = self._numbers.setdefault(key, len(self._numbers))
        if number == len(self._triggers):
            self._triggers.append(triggers)
            self._firsts.append(number if prefix == NONE else self._firsts[prefix])
        return number
