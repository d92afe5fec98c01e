"""Forward selection: each row is the episode that adds most to a logistic regression on the rows above it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from epimine.cases import regression
from epimine.cases.classes import Cases
from epimine.cases.features import Window
from epimine.cases.search import LEAST_EVIDENCE, Choice, ContrastSearch, SearchSettings
from epimine.cases.statistics import FIRST, OTHER
from epimine.episodes import Episode
from epimine.runtime.arrays import Flags, Floats, Longs
from epimine.runtime.messages import progress

_MOST_STRATA = 32
_CERTAIN = 8.0  # logits beyond this are as good as equal
_MOST_REFUSALS = 20


class Row(NamedTuple):
    episode: Episode
    window: Window
    rate: float
    other_rate: float
    surprise: float
    gain: float  # the share of the loss without any row that it removes


class Selection(NamedTuple):
    rows: list[Row]
    is_complete: bool  # whether the last search tried all that its bound left


@dataclass(frozen=True)
class _Model:
    """A regression on some rows. Cases that hold the same rows have one profile, so it is fitted on few."""

    is_first: Flags
    profile_of_case: Longs
    profiles: Floats
    fit: regression.Fit

    @classmethod
    def of(cls, is_first: Flags, profile_of_case: Longs, profiles: Floats) -> "_Model":
        firsts, sizes = np.bincount(profile_of_case, is_first), np.bincount(profile_of_case)
        return cls(is_first, profile_of_case, profiles, regression.fit(profiles, firsts, sizes))

    def with_row(self, presence: Flags) -> "_Model":
        keys, profile_of_case = np.unique(2 * self.profile_of_case + presence, return_inverse=True)
        return self.of(self.is_first, profile_of_case, np.column_stack([self.profiles[keys // 2], keys % 2]))

    def with_only(self, rows: Sequence[int]) -> "_Model":
        return self.of(self.is_first, self.profile_of_case, self.profiles[:, rows])

    def stratum_of_case(self) -> Longs:
        if len(self.profiles) <= _MOST_STRATA:
            return self.profile_of_case
        logits = self.fit.logits(self.profiles).clip(-_CERTAIN, _CERTAIN)
        bins = np.digitize(logits, np.linspace(logits.min(), logits.max(), _MOST_STRATA + 1)[1:-1])
        return np.unique(bins, return_inverse=True)[1][self.profile_of_case]


def select(cases: Cases, windows: Sequence[Window], settings: SearchSettings, threads: int) -> Selection:
    totals = np.bincount(cases.is_first, minlength=2)
    if not totals.all() or not len(cases.events):
        return Selection([], True)
    windows = sorted(windows, key=lambda window: -(window.scope.window or np.inf))
    search = ContrastSearch(cases, [window.scope for window in windows], settings, threads)
    model = _Model.of(cases.is_first, np.zeros(len(cases), np.int64), np.empty((1, 0)))
    losses, chosen = [model.fit.loss], []
    with progress("Comparing") as shown:
        while len(chosen) < settings.top:
            choices = search.best(search.columns.strata(model.stratum_of_case()), shown)
            # Strata only approximate the regression, which has the last word.
            for choice in islice(choices, _MOST_REFUSALS):
                larger = model.with_row(search.columns.presence(choice.column))
                is_copy = choice.column in (each.column for each in chosen)
                if not is_copy and model.fit.loss - larger.fit.loss >= choice.least_gain:
                    break
            else:
                break
            model = larger
            chosen.append(choice)
            losses.append(model.fit.loss)
    if settings.is_strict:
        chosen, model = _without_superseded(chosen, model)
        losses = [model.with_only(range(count)).fit.loss for count in range(len(chosen) + 1)]
    rows = []
    for choice, gain in zip(chosen, -np.diff(losses) / losses[0], strict=True):
        rates = choice.held / totals
        rows.append(Row(choice.episode, windows[choice.window], rates[FIRST], rates[OTHER], choice.surprise, gain))
    return Selection(rows, search.is_complete)


def _without_superseded(chosen: list[Choice], model: _Model) -> tuple[list[Choice], _Model]:
    """An early row may be a blend of later ones, and add nothing beside them."""
    for choice in reversed(chosen[:-1]):
        others = [place for place, other in enumerate(chosen) if other is not choice]
        smaller = model.with_only(others)
        if smaller.fit.loss - model.fit.loss < LEAST_EVIDENCE:
            chosen, model = [chosen[place] for place in others], smaller
    return chosen, model
