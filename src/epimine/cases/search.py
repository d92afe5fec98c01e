"""The search for the episode that adds most to the rows so far.

Adding a step or an absence only takes groups away from an episode. So its column bounds the gain of everything that
grows from it, and it grows only while that bound beats the best so far. What was counted for one row serves the next.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from epimine.cases.classes import Cases
from epimine.cases.columns import DistinctColumns, Strata
from epimine.cases.features import case_counter
from epimine.cases.statistics import FIRST, OTHER, fill_evidence
from epimine.counting.measures import GROUPS
from epimine.counting.scope import Scope
from epimine.episodes import Episode, Link, event, pattern, serial
from epimine.episodes.tree import PLAIN_LINK
from epimine.runtime.arrays import Flags, Floats, Longs
from epimine.runtime.messages import Progress

LEAST_EVIDENCE = math.log(100)  # a surprise of 2
ANY_TYPE = -1
_LEAST_GAIN = 1e-6

# Work is measured in occurrences visited. Making a candidate and counting it costs this much, however rare it is.
_WORK_PER_CANDIDATE = 2_000
_ABSENCE_COSTS = 3  # times as much
# What a layer of pairs may take; longer episodes get less. The fixed part lets the search of a small log be complete.
_FIXED_WORK, _WORK_PER_EVENT = 120_000_000, 300
_WORK_IN_A_BATCH = 20_000_000


# `held` has the cases of each class. `most_evidence` is that of the best subset of them.
_COUNTED = np.dtype([("column", "i8"), ("held", "i8", 2), ("evidence", "f8"), ("most_evidence", "f8")])


class SearchSettings(NamedTuple):
    top: int
    max_size: int
    is_strict: bool = True  # a row must be significant, both alone and beside the rows above it
    with_absences: bool = True


class Candidate(NamedTuple):
    window: int  # its place among the scopes
    steps: tuple[int, ...]  # types
    absence: tuple[int, int] | None = None  # how many steps come before it, and its type


@dataclass(eq=False)
class Layer:
    """The candidates with one number of steps, either with an absence or without, and what is known of them."""

    size: int
    has_absence: bool
    penalty: float  # ln of what a p-value is multiplied by, so that all layers together have a 1 in 100 of a false row
    handicap: float  # what is taken from a gain before it is compared with those of other layers
    work_limit: float
    work_done: int = 0
    tried: dict[Candidate, set[int]] = field(default_factory=lambda: defaultdict(set))  # the types added to each parent
    # These are aligned. They lack the candidates that can neither be a row nor grow into one.
    candidates: list[Candidate] = field(default_factory=list)
    counted: np.ndarray = field(default_factory=lambda: np.empty(0, _COUNTED))


class BestEpisode(NamedTuple):
    episode: Episode
    window: int
    column: int
    held: Longs
    surprise: float
    significant_gain: float


class ContrastSearch:
    """`scopes` go from the longest window to the shortest."""

    def __init__(self, cases: Cases, scopes: Sequence[Scope], settings: SearchSettings, threads: int) -> None:
        events, max_size = cases.events, settings.max_size
        self.columns = DistinctColumns(cases, threads)
        self.is_complete = True  # whether only the bound has ruled out episodes that have no absence
        self.is_settled = False
        self._counters = [case_counter(events, scope.under(GROUPS), threads) for scope in scopes]
        self._is_strict = settings.is_strict
        self._types = [event(name) for name in events.type_names]
        self._events_of_type = np.bincount(events.types, minlength=len(events.type_names)).tolist()
        self._totals = np.bincount(cases.is_first, minlength=2)
        work = _FIXED_WORK + _WORK_PER_EVENT * len(events)
        self._top = settings.top
        longest = int(np.diff(events.group_starts).max())
        present = np.flatnonzero(self._events_of_type).tolist()
        self._layers: dict[tuple[int, bool], Layer] = {}
        # Each further step or absence must be as significant as a row, or chance would now and then add one.
        per_addition = LEAST_EVIDENCE + math.log(2 * max_size) if settings.is_strict else 0
        for size in range(1, min(max_size, longest) + 1):
            for has_absence in (False, True) if settings.with_absences else (False,):
                penalty = _penalty(size, has_absence, len(present), len(scopes), max_size)
                handicap = penalty + (size - 1 + has_absence) * per_addition
                work_limit = work / max(size + has_absence - 1, 1)
                self._layers[size, has_absence] = Layer(size, has_absence, penalty, handicap, work_limit)
        self._simplest_first = sorted(self._layers.values(), key=lambda layer: (layer.penalty, layer.size))
        self._open = self._simplest_first  # the layers that the present search may choose from
        self._singles = self._layers[1, False]
        self._gains, self._bounds = np.empty(0), np.empty(0)  # of each column; NaN until it has been judged
        self._judged_for: Strata | None = None
        self._refused: list[int] = []
        self._count(self._singles, [Candidate(0, (code,)) for code in present])

    @property
    def layer_count(self) -> int:
        return len(self._layers)

    def best(self, strata: Strata, layers: int, shown: Progress) -> Iterator[BestEpisode]:
        """The candidate whose gain most exceeds its handicap, and then the next for as long as it is refused.

        It comes from so many of the simplest layers.
        """
        self._open, self._refused = self._simplest_first[:layers], []
        if self._judged_for is None or not np.array_equal(self._judged_for.slots, strata.slots):
            self._gains, self._bounds, self._judged_for = np.empty(0), np.empty(0), strata
        self._judge(strata)
        # Half of what a layer has left is saved for later rows, each of which is sure of a little.
        limits = {
            layer: layer.work_done + max(layer.work_limit - layer.work_done, layer.work_limit / self._top) / 2
            for layer in self._open
        }
        while True:
            for layer in self._open:
                if layer is not self._singles and not self.is_settled:
                    self._grow(layer, strata, limits[layer], shown)
            if (choice := self._leader()) is None:
                return
            yield choice
            self._refused.append(choice.column)

    def _merits(self, layer: Layer) -> Floats:
        gains = self._gains[layer.counted["column"]]
        may_be_row = self._is_significant(layer, np.minimum(layer.counted["evidence"], gains)) & (gains > _LEAST_GAIN)
        may_be_row &= ~np.isin(layer.counted["column"], self._refused)
        return np.where(may_be_row, (gains - layer.handicap).round(6), -np.inf)

    def _is_significant(self, layer: Layer, evidence: Floats) -> Flags:
        return evidence >= (layer.penalty + LEAST_EVIDENCE if self._is_strict else 0)

    def _best_merit(self) -> float:
        return max(self._merits(layer).max(initial=-np.inf) for layer in self._open)

    def _leader(self) -> BestEpisode | None:
        """Among equals, one that favours the first class leads, then one with a longer window, then the first type."""
        if (best := self._best_merit()) == -np.inf:
            return None

        def rank(layer: Layer, place: int) -> tuple[bool, int, bool, Candidate]:
            rates = layer.counted["held"][place] / self._totals
            return rates[FIRST] < rates[OTHER], layer.size, layer.has_absence, layer.candidates[place]

        equals = [
            (layer, place) for layer in self._open for place in np.flatnonzero(self._merits(layer) == best).tolist()
        ]
        layer, place = min(equals, key=lambda each: rank(*each))
        candidate, (column, held, evidence, _) = layer.candidates[place], layer.counted[place]
        return BestEpisode(
            episode=self._episode(candidate),
            window=candidate.window,
            column=int(column),
            held=held,
            surprise=max(evidence - layer.penalty, 0) / math.log(10),
            significant_gain=layer.penalty + LEAST_EVIDENCE,
        )

    def settle_for(self, count: int) -> None:
        """From now on, choose only among so many of the best candidates of the latest search."""
        merits = [self._merits(layer) for layer in self._simplest_first]
        is_kept = np.zeros(sum(map(len, merits)), bool)
        is_kept[np.argsort(-np.concatenate(merits), kind="stable")[:count]] = True
        numbers = np.concatenate([layer.counted["column"] for layer in self._simplest_first])
        numbers[is_kept] = self.columns.keep_only(numbers[is_kept])
        first = 0
        for layer in self._simplest_first:
            own = slice(first, first := first + len(layer.candidates))
            layer.counted["column"] = numbers[own]
            layer.candidates, layer.counted = (
                list(compress(layer.candidates, is_kept[own])),
                layer.counted[is_kept[own]],
            )
        self.is_settled, self._judged_for = True, None

    def _grow(self, layer: Layer, strata: Strata, work_limit: float, shown: Progress) -> None:
        """Count the layer's candidates that may beat the best, those of the most promising parents first."""
        batch: list[Candidate] = []
        batch_end = layer.work_done + _WORK_IN_A_BATCH
        for parent, groups, code in self._untried(layer):
            if layer.work_done >= work_limit:
                self.is_complete &= layer.has_absence
                break
            layer.tried[parent].add(code)
            work = _WORK_PER_CANDIDATE + groups + self._events_of_type[parent.steps[-1]]
            work += 0 if code == ANY_TYPE else self._events_of_type[code]
            if layer.has_absence:
                batch += [parent._replace(absence=(place, code)) for place in range(layer.size + 1)]
                layer.work_done += work * _ABSENCE_COSTS * (layer.size + 1)
            else:
                batch.append(Candidate(parent.window, (*parent.steps, code)))
                layer.work_done += work
            if layer.work_done >= batch_end:
                self._count_and_judge(layer, batch, strata, shown)
                batch, batch_end = [], layer.work_done + _WORK_IN_A_BATCH
        self._count_and_judge(layer, batch, strata, shown)

    def _untried(self, layer: Layer) -> Iterator[tuple[Candidate, int, int]]:
        """A parent, its groups and a type to add to it."""
        singles = self._singles
        promises = dict(
            zip((each.steps[0] for each in singles.candidates), self._promises(singles).tolist(), strict=True)
        )
        needed, known = self._needed_gain(layer), len(layer.candidates)
        for parent, bound, groups, types in self._growths(layer, needed):
            if len(layer.candidates) > known:  # a batch has been counted, and may have a new best
                needed, known = self._needed_gain(layer), len(layer.candidates)
            if bound >= needed:
                for code in sorted(types - layer.tried[parent], key=lambda code: (-promises.get(code, np.inf), code)):
                    yield parent, groups, code

    def _promises(self, layer: Layer) -> Floats:
        """What already tells the classes apart is likeliest to improve; failing that, what has the most room to."""
        columns = layer.counted["column"]
        return (self._gains[columns] + np.sqrt(self._bounds[columns])).round(6)

    def _needed_gain(self, layer: Layer) -> float:
        """What a candidate of the layer must gain to be the best. It allows for rounding, so that equals are found."""
        significant = layer.penalty + LEAST_EVIDENCE if self._is_strict else -np.inf
        return max(max(self._best_merit() + layer.handicap, significant) - 1e-5, _LEAST_GAIN)

    def _growths(self, layer: Layer, needed: float) -> Iterator[tuple[Candidate, float, int, set[int]]]:
        """Each parent whose bound reaches `needed`, with that bound, its groups, and the types worth adding."""
        parents = self._layers[layer.size if layer.has_absence else layer.size - 1, False]
        bounds = self._bounds[parents.counted["column"]]
        places = np.flatnonzero((bounds >= needed) & self._is_significant(layer, parents.counted["most_evidence"]))
        places = places[np.argsort(-self._promises(parents)[places], kind="stable")]
        hopeful = [
            (parents.candidates[place], bound, groups)
            for place, bound, groups in zip(
                places.tolist(),
                bounds[places].tolist(),
                parents.counted["held"][places].sum(axis=1).tolist(),
                strict=True,
            )
        ]
        if parents is self._singles:  # a single type was counted for one window only
            windows = range(len(self._counters))
            hopeful = [
                (Candidate(window, each.steps), bound, groups) for each, bound, groups in hopeful for window in windows
            ]
        if layer.has_absence:
            forbidden = self._worth_forbidding()
            yield from ((*each, forbidden) for each in hopeful)
            return
        # Apriori: a longer episode also needs the bound of what is left without its first step, or its last but one.
        last_steps: dict[tuple[int, tuple[int, ...]], set[int]] = defaultdict(set)
        for parent, _, _ in hopeful:
            last_steps[parent.window, parent.steps[:-1]].add(parent.steps[-1])
        for parent, bound, groups in hopeful:
            window, steps, _ = parent
            yield parent, bound, groups, last_steps[window, steps[:-1]] & last_steps[window, steps[1:]]

    def _worth_forbidding(self) -> set[int]:
        """An absence can take away only groups that have its type, which must be enough to make a difference."""
        singles = self._singles
        matters = self._is_significant(singles, self._bounds[singles.counted["column"]])
        return {ANY_TYPE, *(singles.candidates[place].steps[0] for place in np.flatnonzero(matters).tolist())}

    def _count_and_judge(self, layer: Layer, batch: list[Candidate], strata: Strata, shown: Progress) -> None:
        if batch:
            self._count(layer, batch)
            self._judge(strata)
            shown.advance(0, f"{len(self.columns):,} distinct episodes")

    def _judge(self, strata: Strata) -> None:
        """Judge the columns of the open layers that have not been yet."""
        unknown = np.full(len(self.columns) - len(self._gains), np.nan)
        self._gains, self._bounds = np.append(self._gains, unknown), np.append(self._bounds, unknown)
        wanted = np.zeros(len(self.columns), bool)
        for layer in self._open:
            wanted[layer.counted["column"]] = True
        self.columns.judge(strata, wanted & np.isnan(self._gains), self._gains, self._bounds)

    def _count(self, layer: Layer, batch: list[Candidate]) -> None:
        for window in sorted({candidate.window for candidate in batch}):
            candidates = [candidate for candidate in batch if candidate.window == window]
            starts, groups, _ = self._counters[window].supports_by_group(list(map(self._episode, candidates)))
            packed, held = self.columns.pack(starts, groups)
            evidence, most_evidence = np.empty((2, len(held)))
            fill_evidence(held, self._totals, evidence, most_evidence)
            is_useful = self._is_significant(layer, evidence if layer.has_absence else most_evidence)
            kept = np.flatnonzero(is_useful & held.any(axis=1))
            layer.candidates += [candidates[place] for place in kept.tolist()]
            counted = np.rec.fromarrays(
                [self.columns.add(packed, kept), held[kept], evidence[kept], most_evidence[kept]], dtype=_COUNTED
            )
            layer.counted = np.concatenate([layer.counted, counted])

    def _episode(self, candidate: Candidate) -> Episode:
        steps = [self._types[code] for code in candidate.steps]
        if candidate.absence is None:
            return serial(steps)
        (place, code), links = candidate.absence, [PLAIN_LINK] * (len(steps) + 1)
        links[place] = Link(all_absent=True) if code == ANY_TYPE else Link(absent=frozenset([self._types[code].name]))
        return pattern(steps, links)


def _penalty(size: int, has_absence: bool, types: int, windows: int, max_size: int) -> float:
    """Each layer has an equal share of the risk, and divides it among all the candidates that it could hold."""
    layers = 2 * max_size
    if has_absence:
        return size * math.log(types) + math.log(layers * windows * (size + 1) * (types + 1))
    return size * math.log(types) + math.log(layers * (windows if size > 1 else 1))
