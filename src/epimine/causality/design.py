"""The columns that may explain the events of one type: counts of earlier events by lag, and their context.

A context is a count of the events on both sides of an event, or long before it. Contexts take up bursts, rhythms and
storms that types share. They compete with the links for every event, and never become links themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.causality.lags import NO_COLUMN, LagIndex, exposures_of, find_bounds, without_lulls
from epimine.causality.regression import DesignMatrix, Fit, Floats, columns_of, side_by_side
from epimine.causality.topology import Neighbours
from epimine.runtime.arrays import Ints, Longs, spread
from epimine.runtime.memory import require_memory

_GROWTH = 4  # from each bin of lags, or radius of a context, to the next
_MOST_BINS = 9
_WIDE_RADII = 3  # 1, 4 and 16 windows
_NARROW_RADII = 4  # from a 64th of the window to all of it
_BYTES_PER_INDEXED_EVENT = 56
_FLOOR_EVENTS = 0.01  # in the whole log
_MOST_SAMPLED = 20_000


class Reach(NamedTuple):
    """One way in which events act on a group: from within it, or from its neighbours."""

    events: LagIndex
    lag_exposures: Floats  # [type, range between offsets]
    wide_exposures: Floats
    narrow_exposures: Floats


class Surroundings:
    """What the designs of all types share. The events are sorted by group and time."""

    def __init__(
        self, times: Longs, types: Ints, groups: Ints, neighbours: Neighbours, type_count: int, window: int
    ) -> None:
        by_time, times = np.argsort(times, kind="stable"), times.copy()
        # A lull that no context can see across, such as an outage of the collector, would only lower the backgrounds.
        times[by_time] = self.sorted_times = without_lulls(times[by_time], 2 * window * _GROWTH ** (_WIDE_RADII - 1))
        self.groups, self.type_count, self.span = groups, type_count, int(self.sorted_times[-1]) + 1
        window = min(window, self.span)
        self.edges = np.unique([0, 1, window, *(window // _GROWTH**step + 1 for step in range(1, _MOST_BINS))])
        self.lag_offsets = offsets_of(self.edges)
        self.wide_offsets = _both_sides([min(window * _GROWTH**step, self.span) for step in range(_WIDE_RADII)])
        self.narrow_offsets = _both_sides([window // _GROWTH**step for step in reversed(range(_NARROW_RADII))])
        sizes = np.bincount(groups, minlength=len(neighbours.starts) - 1)
        self.reaches = [self._reach(times, types, sizes)]
        if len(neighbours.members):
            require_memory(_BYTES_PER_INDEXED_EVENT * int(np.diff(neighbours.starts) @ sizes))
            places, links = spread(neighbours.starts[groups[by_time]], neighbours.starts[groups[by_time] + 1])
            homes = neighbours.members[links].astype(np.min_scalar_type(len(sizes)))
            events = by_time[places[np.argsort(homes, kind="stable")]]
            self.reaches.append(self._reach(times[events], types[events], np.bincount(homes, minlength=len(sizes))))

    def _reach(self, times: Longs, types: Ints, group_sizes: Longs) -> Reach:
        offsets = self.lag_offsets, self.wide_offsets, self.narrow_offsets
        index = LagIndex(times, types, np.append(0, np.cumsum(group_sizes)), self.type_count)
        return Reach(index, *(exposures_of(times, types, self.type_count, each, self.span) for each in offsets))


def offsets_of(edges: Longs) -> Longs:
    """The bounds of bins of lags as offsets from the later event, which puts the longest lags first."""
    return 1 - edges[::-1]


def _both_sides(radii: list[int]) -> Longs:
    return np.concatenate([-np.array(radii[::-1]), np.array(radii) + 1])


class Design:
    """The events of one type, the effect, and where each of them lies among the events that can act on it."""

    def __init__(self, surroundings: Surroundings, effect: int) -> None:
        self.surroundings, self.effect = surroundings, effect
        own = surroundings.reaches[0].events
        self.times, self._groups = own.times[own.positions_of(effect)], surroundings.groups[own.positions_of(effect)]
        self._group_starts = np.flatnonzero(np.diff(self._groups, prepend=-1, append=-1))
        self.groups = self._groups[self._group_starts[:-1]]
        self.lag_bounds = self._bounds(surroundings.lag_offsets)
        self._wide_bounds = self._bounds(surroundings.wide_offsets)

    def _bounds(self, offsets: Longs) -> list[Ints]:
        return [reach.events.bounds(self.times, self._groups, offsets) for reach in self.surroundings.reaches]

    def background(self) -> Fit:
        """A constant rate in each of `groups`, and nothing else."""
        count, span = len(self.times), self.surroundings.span
        rows, exposures = np.arange(count, dtype=np.uint32), np.full(len(self.groups), float(span))
        columns = DesignMatrix(self._group_starts, rows, np.ones(count, np.float32), exposures)
        return Fit.empty(count, _FLOOR_EVENTS / span).with_more([columns])

    def lags(self, causes: Longs, edges: Longs) -> list[DesignMatrix]:
        """For each reach, a column for each cause and bin. The edges are the surroundings', with or without lag 0."""
        shared, bins = self.surroundings, len(edges) - 1
        column_of = np.full((shared.type_count, len(shared.edges) - 1), NO_COLUMN, np.int32)
        column_of[causes, :bins] = np.arange(len(causes) * bins).reshape(len(causes), bins)[:, ::-1]
        return [
            reach.events.columns(bounds, column_of, reach.lag_exposures)
            for reach, bounds in zip(shared.reaches, self.lag_bounds, strict=True)
        ]

    def shared_contexts(self) -> list[DesignMatrix]:
        """All other types together at each wide radius, and the effect's own past beyond the window."""
        shared, parts = self.surroundings, []
        is_other = np.arange(shared.type_count) != self.effect
        for reach, bounds in zip(shared.reaches, self._wide_bounds, strict=True):
            own = reach.events.ranks(self.effect, bounds)
            others, exposures = bounds.T - own, reach.wide_exposures[is_other].sum(axis=0)
            within = np.array([exposures[step : len(exposures) - step].sum() for step in range(_WIDE_RADII)])
            parts.append(columns_of(others[::-1][:_WIDE_RADII] - others[:_WIDE_RADII], within))
            far_past = reach.wide_exposures[self.effect, : _WIDE_RADII - 1]
            parts.append(columns_of(np.diff(own[:_WIDE_RADII], axis=0), far_past))
        if len(self.groups) > 1:
            parts.append(self._context_of_all_groups(is_other))
        return parts

    def _context_of_all_groups(self, is_other: NDArray[np.bool_]) -> DesignMatrix:
        """The other types within a window in any group, which shows a rhythm that one quiet group cannot."""
        shared, sizes = self.surroundings, np.diff(self._group_starts)
        by_time = np.argsort(self.times, kind="stable")
        own = self.times[by_time]
        low, high = (
            np.searchsorted(shared.sorted_times, own + offset) - np.searchsorted(own, own + offset)
            for offset in shared.wide_offsets[_WIDE_RADII - 1 : _WIDE_RADII + 1]
        )
        counts = np.empty(len(own))
        counts[by_time] = high - low
        exposure = shared.reaches[0].wide_exposures[is_other, _WIDE_RADII - 1].sum(keepdims=True)
        return columns_of(counts[None] * np.repeat(sizes / len(own), sizes), exposure)

    def contexts_of(self, cause: int) -> list[DesignMatrix]:
        """One type within four windows."""
        parts = []
        for reach, bounds in zip(self.surroundings.reaches, self._wide_bounds, strict=True):
            low, high = reach.events.ranks(cause, bounds[:, [1, -2]])
            parts.append(columns_of((high - low)[None], reach.wide_exposures[cause, 1:-1].sum(keepdims=True)))
        return parts

    def narrow_contexts(self, companions: Longs) -> list[DesignMatrix]:
        """Some types together, at each distance up to the window, before and after alike."""
        shared = self.surroundings
        column_of = np.full((shared.type_count, 2 * _NARROW_RADII - 1), NO_COLUMN, np.int32)
        column_of[companions] = np.abs(np.arange(1 - _NARROW_RADII, _NARROW_RADII))
        return [
            reach.events.columns(bounds, column_of, reach.narrow_exposures)
            for reach, bounds in zip(shared.reaches, self._bounds(shared.narrow_offsets), strict=True)
        ]


class _Followers(NamedTuple):
    cause_times: Longs
    rows: Longs  # the effect's events that have one of those within the window
    begins: Longs  # the range of them, for each row
    ends: Longs


class Pairs:
    """The events of one cause that come less than a window before each event of the effect, in any bins of lags."""

    def __init__(self, design: Design, cause: int) -> None:
        self._times, self._span, self._reaches = design.times, design.surroundings.span, []
        last = -2 if cause == design.effect else -1  # no event is its own cause
        for reach, bounds in zip(design.surroundings.reaches, design.lag_bounds, strict=True):
            begins, ends = reach.events.ranks(cause, bounds[:, [0, last]]).astype(np.int64)
            rows, cause_times = np.flatnonzero(ends > begins), reach.events.times[reach.events.positions_of(cause)]
            self._reaches.append(_Followers(cause_times, rows, begins[rows], ends[rows]))

    def _bounds(self, near: _Followers, edges: Longs) -> Ints:
        """[edge, row], so that bin b is the positions from [b + 1] up to [b]."""
        return find_bounds(near.cause_times, near.begins, near.ends, self._times[near.rows], offsets_of(edges)).T[::-1]

    def columns(self, edges: Longs) -> DesignMatrix:
        """A column for each reach and bin."""
        parts = []
        for near in self._reaches:
            one_type = np.zeros(len(near.cause_times), np.int32)
            exposures = exposures_of(near.cause_times, one_type, 1, offsets_of(edges), self._span)[0, ::-1]
            parts.append(columns_of(-np.diff(self._bounds(near, edges), axis=0), exposures, near.rows))
        return side_by_side(parts)

    def quantiles(self, edges: Longs, weights: Floats, rates: Floats, levels: Floats) -> Longs:
        """Quantiles of the lags, each weighted by the share of its event's rate that weights[reach, bin] give it."""
        lags, shares = [], []
        step = len(self._reaches[0].rows) // _MOST_SAMPLED + 1
        for near, own_weights in zip(self._reaches, weights, strict=True):
            near = _Followers(near.cause_times, *(array[::step].copy() for array in near[1:]))
            bounds = self._bounds(near, edges)
            bins, places = np.nonzero((bounds[:-1] > bounds[1:]) & (own_weights[:, None] > 0))
            first, rows = bounds[bins + 1, places], near.rows[places]
            counts = bounds[bins, places] - first
            lags.append(self._times[rows] - near.cause_times[first + rows % counts])  # any one stands for its bin
            shares.append(np.minimum(counts * own_weights[bins] / rates[rows], 1))
        all_lags = np.concatenate(lags)
        if not len(all_lags):
            return np.full(len(levels), edges[0])
        return np.quantile(all_lags, levels, weights=np.concatenate(shares), method="inverted_cdf")
