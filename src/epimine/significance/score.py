"""`expected`, `lift` and `surprise`: episodes' supports beside their supports in surrogate logs."""

from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import DISJOINT, Measure
from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT, SIZE
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Floats, Integers, Ints, Longs, Supports
from epimine.runtime.jit import kernel
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.significance.group_times import GroupTimes
from epimine.significance.probability import surprises_of
from epimine.significance.surrogates import Layer, Surrogates

_NUDGED, _ROTATED = 16, 8
# Surrogates are true to chance only within a few percent, which a large enough log would find surprising.
_MARGIN = 1.05
# A variance from so few copies is raised by its standard error.
_CAUTION = 1 + (2 / (_NUDGED - 1)) ** 0.5
_EPISODES_WORTH_SHARING = 2000


class Chance(NamedTuple):
    """For some episodes, the support that chance would give, and their surprise against each kind of copy."""

    expected: Floats
    nudged: Floats  # the mean support in these copies
    rotated: Floats
    against_nudged: Floats
    against_rotated: Floats

    @property
    def surprise(self) -> Floats:
        return np.minimum(self.against_nudged, self.against_rotated)


def scores(
    log: SortedEvents, scope: Scope, graph: EpisodeGraph, nodes: Integers, supports: Supports, threads: int
) -> pl.DataFrame:
    """The columns expected, lift and surprise for the given nodes, whose supports in `log` are `supports`.

    An episode's figures depend on the log and the scope alone, not on the other nodes or the threads. Chance
    keeps each type's own stream, so an episode of one type is as expected.
    """
    observed = supports.astype(np.float64)
    expected, surprise = observed.copy(), np.zeros(len(nodes))
    sole_types = np.empty(len(graph), np.int32)
    _find_sole_types(graph.nodes, sole_types)
    mixed = sole_types[nodes] < 0
    if mixed.any() and len(log):
        times = GroupTimes(log, scope.window)
        windows = np.full(np.count_nonzero(mixed), times.window)
        chance = against_chance(times, scope, graph, nodes[mixed], windows, observed[mixed], threads)
        expected[mixed], surprise[mixed] = chance.expected, chance.surprise
    lift = np.divide(observed, expected, out=np.ones(len(nodes)), where=expected > 0)
    return pl.DataFrame({"expected": expected, "lift": lift, "surprise": surprise})


def against_chance(
    times: GroupTimes,
    scope: Scope,
    graph: EpisodeGraph,
    nodes: Integers,
    windows: Longs,
    observed: Floats,
    threads: int,
) -> Chance:
    """The scores of nodes of several types, each in its window.

    If the windows differ, the scope must have the longest of them, no gaps, and the measure `disjoint`.
    """
    lengths, places = np.unique(windows, return_inverse=True)
    layers = [Layer(int(length), graph.with_operands(nodes[windows == length])) for length in lengths]
    surrogates = Surrogates(times, layers)
    if len(layers) > 1:
        graph, nodes = _in_layers(graph, nodes, places, len(layers))
    copies_at_once, threads_each = (threads, 1) if len(nodes) < _EPISODES_WORTH_SHARING else (1, threads)

    def count(log: SortedEvents, measure: Measure = scope.measure) -> Floats:
        counter = LogCounter(log, scope.under(measure), threads_each)
        return counter.node_supports(graph, nodes).astype(np.float64)

    # What one occurrence adds to the support.
    unit = np.ones(len(nodes))
    if scope.measure.counts_overlaps:
        unit = np.maximum(observed / np.maximum(count(times.log, DISJOINT), 1), 1)

    nudged, squares, rotated = np.zeros((3, len(nodes)))

    def count_copy(seed: int) -> Floats:
        return count(surrogates.nudged(seed) if seed < _NUDGED else surrogates.rotated(seed))

    seeds = range(_NUDGED + _ROTATED)
    with progress("Counting what chance gives", len(seeds)) as shown:
        for first in seeds[::copies_at_once]:  # summed in one order, so that rounding is the same for any threads
            batch = seeds[first : first + copies_at_once]
            for seed, supports in zip(batch, run_all(count_copy, batch, copies_at_once, shown.advance), strict=True):
                if seed < _NUDGED:
                    nudged += supports
                    squares += (supports - observed) ** 2
                else:
                    rotated += supports

    mean = nudged / _NUDGED
    variance = (squares - _NUDGED * (mean - observed) ** 2) / (_NUDGED - 1)
    # Bursts make occurrences come in clumps, and each clump is only one piece of evidence.
    clump = np.maximum(unit, _CAUTION * variance / np.maximum(mean, unit / _NUDGED))
    # Of the clumps in the log and in n copies, chance puts each in the log one time in n + 1.
    return Chance(
        np.maximum.reduce([mean, rotated / _ROTATED, unit / len(seeds)]),
        mean,
        rotated / _ROTATED,
        surprises_of(observed / clump, (observed + _MARGIN * nudged) / clump, 1 / (_NUDGED + 1)),
        surprises_of(observed / clump, (observed + _MARGIN * rotated) / clump, 1 / (_ROTATED + 1)),
    )


def _in_layers(graph: EpisodeGraph, nodes: Integers, places: Longs, layers: int) -> tuple[EpisodeGraph, Integers]:
    """A graph with all its nodes once for each layer's types, and each of `nodes` in the layer at its place."""
    layered, types = EpisodeGraph(list(graph.type_names) * layers), len(graph.type_names)
    composed, numbers = graph.nodes[types:], np.empty((layers, len(graph)), np.int32)
    for layer, own in enumerate(numbers):
        own[:types], own[types:] = layer * types + np.arange(types), len(layered) + np.arange(len(composed))
        layered.append(composed[:, OP], own[composed[:, LEFT]], own[composed[:, RIGHT]], composed[:, SIZE])
    return layered, numbers[places, nodes]


@kernel
def _find_sole_types(nodes: Ints, sole_types: Ints) -> None:
    """Each node's only type, or -1 if it has several."""
    for node in range(len(nodes)):
        if nodes[node, OP] == EVENT:
            sole_types[node] = node
        else:
            left = sole_types[nodes[node, LEFT]]
            sole_types[node] = left if left == sole_types[nodes[node, RIGHT]] else -1
