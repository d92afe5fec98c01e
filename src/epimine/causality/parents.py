"""The most likely parent of each event, under a model of causes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.causality.lags import first_at_least, without_lulls
from epimine.causality.model import CauseModel
from epimine.causality.regression import Floats
from epimine.causality.topology import NO_TOPOLOGY, Neighbours, neighbours_of
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.jit import inline, kernel

NO_PARENT = -1

_EVENTS_AT_ONCE = 1 << 15


class Ancestry(NamedTuple):
    """Places among the events."""

    parents: Longs
    roots: Longs  # an event that was settled before stands for its root


class _Links(NamedTuple):
    window: int
    starts: Longs  # of the links into each type
    causes: Longs
    edge_starts: Longs  # of each link
    edges: Longs
    rates: Floats  # [reach, edge], for the bin that begins at the edge


class _Runs(NamedTuple):
    """The events again, in a run for each group and type."""

    group_starts: Longs  # of each group's runs
    types: Longs  # of each run
    starts: Longs  # moved on as events leave the window
    ends: Longs
    times: Longs
    events: Longs


class _Events(NamedTuple):
    times: Longs
    types: Ints
    groups: Ints
    rows: Longs
    backgrounds: Floats


class ParentFinder:
    def __init__(self, model: CauseModel) -> None:
        self.model = model
        links = sorted(model.links, key=lambda link: (link.effect, link.cause))
        edge_starts = np.cumsum([0, *(len(link.edges) for link in links)])
        rates = np.zeros((2, edge_starts[-1]))
        for link, start in zip(links, edge_starts, strict=False):
            rates[: len(link.rates), start : start + len(link.edges) - 1] = link.rates
        self._links = _Links(
            model.window,
            np.searchsorted([link.effect for link in links], np.arange(len(model.types) + 2)),
            np.array([link.cause for link in links], np.int64),
            edge_starts,
            np.array([edge for link in links for edge in link.edges], np.int64),
            rates,
        )

    def ancestry(
        self, times: Longs, types: Ints, groups: Ints, group_names: pl.Series, rows: Longs, settled: int = 0
    ) -> Ancestry:
        """The parents of all but the first `settled` events.

        The events are sorted by time, type and row, so parents come first. Times and types are the model's own.
        """
        model, count = self.model, len(times)
        times = without_lulls(times, model.window)
        keys = groups.astype(np.int64) * (len(model.types) + 1) + types
        by_run = np.argsort(keys, kind="stable")
        run_starts = np.flatnonzero(np.diff(keys[by_run], prepend=-1, append=-1))
        run_groups, run_types = np.divmod(keys[by_run[run_starts[:-1]]], len(model.types) + 1)
        group_starts = np.searchsorted(run_groups, np.arange(len(group_names) + 1))
        runs = _Runs(group_starts, run_types, run_starts[:-1].copy(), run_starts[1:].copy(), times[by_run], by_run)
        backgrounds = np.append(np.zeros(settled), model.backgrounds(types[settled:], group_names, groups[settled:]))
        events = _Events(times, types.copy(), groups.copy(), rows.copy(), backgrounds)
        neighbours = neighbours_of(NO_TOPOLOGY if model.topology is None else model.topology, group_names)
        found = Ancestry(np.full(count, NO_PARENT), np.arange(count))
        for begin in range(settled, count, _EVENTS_AT_ONCE):
            _find_parents(self._links, neighbours, runs, events, begin, min(begin + _EVENTS_AT_ONCE, count), found)
        return found


@kernel
def _find_parents(
    links: _Links, neighbours: Neighbours, runs: _Runs, events: _Events, begin: int, end: int, found: Ancestry
) -> None:
    for event in range(begin, end):
        time, code, home = events.times[event], events.types[event], np.int64(events.groups[event])
        total, heaviest, parent = 0.0, 0.0, NO_PARENT
        for place in range(neighbours.starts[home] - 1, neighbours.starts[home + 1]):
            reach = 0 if place < neighbours.starts[home] else 1
            group = neighbours.members[place] if reach else home
            run, last_run = runs.group_starts[group], runs.group_starts[group + 1]
            for link in range(links.starts[code], links.starts[code + 1]):
                run = first_at_least(runs.types, run, last_run, links.causes[link])
                if run == last_run or runs.types[run] != links.causes[link]:
                    continue
                first_edge, last_edge = links.edge_starts[link], links.edge_starts[link + 1] - 1
                runs.starts[run] = first_at_least(runs.times, runs.starts[run], runs.ends[run], time - links.window + 1)
                low = first_at_least(runs.times, runs.starts[run], runs.ends[run], time - links.edges[last_edge] + 1)
                for edge in range(last_edge - 1, first_edge - 1, -1):
                    if low == runs.ends[run] or runs.times[low] > time:
                        break
                    high = first_at_least(runs.times, low, runs.ends[run], time - links.edges[edge] + 1)
                    rate = links.rates[reach, edge]
                    total += rate * (high - low)
                    if high > low and rate > 0 and rate >= heaviest:
                        latest = runs.events[first_at_least(runs.times, low, high, runs.times[high - 1])]
                        if rate > heaviest or _is_preferred(events, latest, parent):
                            heaviest, parent = rate, latest
                    low = high
        if total > events.backgrounds[event]:
            found.parents[event], found.roots[event] = parent, found.roots[parent]


@inline
def _is_preferred(events: _Events, event: int, other: int) -> bool:
    """Of equal parents the latest wins, then the lowest row."""
    if events.times[event] != events.times[other]:
        return events.times[event] > events.times[other]
    return events.rows[event] < events.rows[other]
