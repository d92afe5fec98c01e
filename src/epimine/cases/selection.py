"""Stepwise selection: take the episode that adds most to a logistic regression, and drop the rows it replaces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from epimine.cases import regression
from epimine.cases.classes import Cases
from epimine.cases.features import Window
from epimine.cases.search import BestEpisode, ContrastSearch, SearchSettings
from epimine.cases.statistics import FIRST, OTHER
from epimine.episodes import Episode, Shape
from epimine.runtime.arrays import Flags, Floats, Longs
from epimine.runtime.messages import Progress, progress

_MOST_STRATA = 32
_CERTAIN = 8.0  # logits beyond this are as good as equal
_MOST_REFUSALS = 20
_CANDIDATES_PER_ROW = 20
_TIE = 1e-3  # costs that differ by less are equal


class Row(NamedTuple):
    episode: Episode
    window: Window
    rate: float
    other_rate: float
    surprise: float
    gain: float  # the share of the loss without any row that it removes


class SelectedRows(NamedTuple):
    rows: list[Row]
    is_complete: bool  # as `ContrastSearch.is_complete`


@dataclass(frozen=True)
class _Model:
    """A regression on some rows. Cases that hold the same rows have one profile, so it is fitted on few."""

    rows: Sequence[BestEpisode]
    is_first: Flags
    profile_of_case: Longs
    profiles: Floats
    start: Floats | None = None  # the weights before the last row came

    @classmethod
    def without_rows(cls, is_first: Flags) -> "_Model":
        return cls([], is_first, np.zeros(len(is_first), np.int64), np.empty((1, 0)))

    @cached_property
    def fit(self) -> regression.LogisticFit:
        firsts, sizes = np.bincount(self.profile_of_case, self.is_first), np.bincount(self.profile_of_case)
        return regression.fit(self.profiles, firsts, sizes, start=self.start)

    @property
    def cost(self) -> float:
        """A row lowers it only if its gain is significant."""
        return self.fit.loss + sum(row.significant_gain for row in self.rows)

    @property
    def ends_with_copy(self) -> bool:
        """Whether the last row holds just where an earlier one does, or just where that does not."""
        agrees = self.profiles[:, :-1] == self.profiles[:, -1:]
        return bool((agrees.all(axis=0) | ~agrees.any(axis=0)).any())

    def with_row(self, row: BestEpisode, presence: Flags) -> "_Model":
        keys, profile_of_case = np.unique(2 * self.profile_of_case + presence, return_inverse=True)
        profiles = np.column_stack([self.profiles[keys // 2], keys % 2])
        return _Model([*self.rows, row], self.is_first, profile_of_case, profiles, self.fit.weights)

    def with_only(self, places: Iterable[int]) -> "_Model":
        places = list(places)
        return _Model(
            [self.rows[place] for place in places], self.is_first, self.profile_of_case, self.profiles[:, places]
        )

    def stratum_of_case(self) -> Longs:
        # Profiles repeat once a row has been dropped.
        keys = np.packbits(self.profiles.astype(bool), axis=1)
        distinct, stratum_of_profile = np.unique(keys, axis=0, return_inverse=True)
        if len(distinct) > _MOST_STRATA:
            logits = self.fit.logits(self.profiles).clip(-_CERTAIN, _CERTAIN)
            bins = np.digitize(logits, np.linspace(logits.min(), logits.max(), _MOST_STRATA + 1)[1:-1])
            stratum_of_profile = np.unique(bins, return_inverse=True)[1]
        return stratum_of_profile.ravel()[self.profile_of_case]


def select(cases: Cases, windows: Sequence[Window], settings: SearchSettings, threads: int) -> SelectedRows:
    totals = np.bincount(cases.is_first, minlength=2)
    if not totals.all() or not len(cases.events):
        return SelectedRows([], True)
    windows = sorted(windows, key=lambda window: -(window.scope.window or np.inf))
    search = ContrastSearch(cases, [window.scope for window in windows], settings, threads)
    empty = _Model.without_rows(cases.is_first)
    with progress("Comparing") as shown:
        if settings.is_strict:
            model = _significant_rows(search, empty, settings.top, shown)
            gains = -np.diff([model.with_only(range(count)).fit.loss for count in range(len(model.rows) + 1)])
        else:
            model, gains = _any_rows(search, empty, settings.top, shown)
    rows = []
    for choice, gain in zip(model.rows, gains / empty.fit.loss, strict=True):
        rates = choice.held / totals
        rows.append(Row(choice.episode, windows[choice.window], rates[FIRST], rates[OTHER], choice.surprise, gain))
    return SelectedRows(rows, search.is_complete)


def _any_rows(search: ContrastSearch, model: _Model, top: int, shown: Progress) -> tuple[_Model, Floats]:
    """The model, and what each of its rows gained. Once nothing is significant, more search would only fit noise."""
    losses = [model.fit.loss]
    while len(model.rows) < top:
        larger = next(_with_each_choice(search, model, search.layer_count, shown), None)
        if larger is None:
            break
        if larger.cost >= model.cost and not search.is_settled:
            search.settle_for(_CANDIDATES_PER_ROW * top)
        model = larger
        losses.append(model.fit.loss)
    return model, -np.diff(losses)


def _significant_rows(search: ContrastSearch, empty: _Model, top: int, shown: Progress) -> _Model:
    """The better of two selections.

    The best single episode may be a long one that blends several causes, and then later rows only patch it. So a
    second selection takes simple episodes first, and longer ones for what those leave.
    """

    def selected(stages: Iterable[int], most_rows: int) -> _Model:
        model = empty
        for layers in stages:
            while len(model.rows) < most_rows and (larger := _with_best_row(search, model, layers, shown)):
                model = _without_superseded(larger)
        return _best_first(model, top)

    greedy = selected([search.layer_count], top)
    if all(row.episode.shape is Shape.EVENT for row in greedy.rows):
        return greedy
    # Simple rows that stand in for a longer one must not take all the room before it can replace them.
    simple_first = selected(range(1, search.layer_count + 1), 2 * top)
    return simple_first if simple_first.cost < greedy.cost - _TIE else greedy


def _with_best_row(search: ContrastSearch, model: _Model, layers: int, shown: Progress) -> _Model | None:
    """Strata only approximate the regression, which has the last word."""
    return next((each for each in _with_each_choice(search, model, layers, shown) if each.cost < model.cost), None)


def _with_each_choice(search: ContrastSearch, model: _Model, layers: int, shown: Progress) -> Iterator[_Model]:
    choices = search.best(search.columns.strata(model.stratum_of_case()), layers, shown)
    for choice in islice(choices, _MOST_REFUSALS):
        larger = model.with_row(choice, search.columns.presence(choice.column))
        if not larger.ends_with_copy:
            yield larger


def _without_superseded(model: _Model) -> _Model:
    """Drop the rows that are no longer significant beside later ones, the weakest first."""
    while True:
        places = range(len(model.rows))
        smaller = (model.with_only(other for other in places if other != place) for place in places)
        best = min([model, *smaller], key=lambda each: each.cost)
        if best is model:
            return model
        model = best


def _best_first(model: _Model, top: int) -> _Model:
    order: list[int] = []
    while len(order) < min(top, len(model.rows)):
        rest = (place for place in range(len(model.rows)) if place not in order)
        order.append(min(rest, key=lambda place: model.with_only([*order, place]).fit.loss))
    return model.with_only(order)
