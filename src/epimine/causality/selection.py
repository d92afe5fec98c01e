"""Choosing the direct causes of one type: add those that promise evidence, and drop those that the rest can replace."""

import math
from typing import NamedTuple

import numpy as np

from epimine.causality.design import Design, Pairs
from epimine.causality.links import CausalLink
from epimine.causality.regression import DesignMatrix, Fit, Floats
from epimine.runtime.arrays import Longs

LEAST_EVENTS = 3  # that a link must explain

_CONTEXT, _BACKGROUND = -1, -2  # the owners of columns that are no cause's
_PROMISE = 0.6  # of the threshold; what a cause promises is only an estimate
_LATE_FACTOR = 1.5
_ADDED_AT_ONCE = 6
_GAIN_PER_EDGE = 50.0
_MOST_EXTRA_EDGES = 16
# No bins fit a delay exactly, so a type that merely goes with a true cause keeps a little of its gain. A link must keep
# an eighth of what it gains alone, up to a cap, and in any case a fiftieth.
_KEPT_SHARE, _KEPT_CAP, _LEAST_KEPT_SHARE = 1 / 8, 20.0, 1 / 50


class Explanation(NamedTuple):
    links: list[CausalLink]  # the effect's link to itself among them, if it has one
    roots: Floats  # the events left to the background, in each of the design's groups


class _Term(NamedTuple):
    pairs: Pairs
    edges: Longs


class CauseSelection:
    """The direct causes of a design's effect, among some candidates.

    Of candidates that explain the same events equally well, it keeps the first.
    A rough selection leaves out lag 0, whose direction is not known yet, and keeps the plain bins of lags.
    `companions` are types that come before and after the effect alike.
    """

    def __init__(
        self, design: Design, candidates: Longs, threshold: float, *, is_rough: bool, companions: Longs | None = None
    ) -> None:
        self._design, self._threshold, self._is_rough = design, threshold, is_rough
        self._terms: dict[int, _Term] = {}
        self._fit = self._background = design.background().maximised()
        self._owners = np.full(self._fit.columns.width, _BACKGROUND)
        self._add_term(design.effect, design.surroundings.edges[1:])
        self._add(design.shared_contexts(), _CONTEXT)
        if companions is not None:
            self._add(design.narrow_contexts(companions), _CONTEXT)
        self._fit = self._fit.maximised()
        self.gains_alone = self._add_promising(candidates)
        self.gains = self._drop_needless()

    def _add(self, parts: list[DesignMatrix], owner: int) -> None:
        self._fit = self._fit.with_more(parts)
        self._owners = np.append(self._owners, np.full(self._fit.columns.width - len(self._owners), owner))

    def _add_term(self, cause: int, edges: Longs, promised: float = math.inf) -> None:
        """Add a cause, with finer bins where its lags lie, as many as its evidence can fill.

        In plain bins, two effects of one cause could time each other better than the cause times either.
        """
        pairs, extra = Pairs(self._design, cause), 0
        if not self._is_rough and promised >= 2 * _GAIN_PER_EDGE:
            # Beside the contexts, which take much of a slow link until it is fitted, its long lags would not show.
            gains, weights = self._background.prospects(pairs.columns(edges))
            extra = int(min(min(promised, gains.sum()) / _GAIN_PER_EDGE, _MOST_EXTRA_EDGES))
        if extra > 1:
            levels = np.sin(np.pi / 2 * (np.arange(extra) + 0.5) / extra) ** 2  # closer together in the tails
            lags = pairs.quantiles(edges, self._by_reach(weights), self._background.rates, levels)
            edges = np.union1d(edges, lags + (levels > 0.5))
        self._terms[cause] = _Term(pairs, edges)
        self._add([pairs.columns(edges)], cause)

    def _by_reach(self, values: Floats) -> Floats:
        return values.reshape(len(self._design.surroundings.reaches), -1)

    def _add_promising(self, candidates: Longs) -> Floats:
        """Add causes, the most promising first, until none is left. Returns what each type promised at the start."""
        design, shared = self._design, self._design.surroundings
        edges = shared.edges[1:] if self._is_rough else shared.edges
        lags, shape = design.lags(candidates, edges), (len(candidates), len(edges) - 1)
        gains_alone, is_added = np.zeros(shared.type_count), np.zeros(len(candidates), bool)
        while True:
            gains = np.hstack([self._fit.prospects(columns).gains.reshape(shape) for columns in lags])
            promised = np.where(is_added, 0, gains.sum(axis=1))
            if not is_added.any():
                gains_alone[candidates] = promised
            best = np.argsort(-promised.round(), kind="stable")[: max(_ADDED_AT_ONCE, int(is_added.sum()))]
            best = best[promised[best] > _PROMISE * self._threshold]
            if not len(best):
                return gains_alone
            for cause, gain in zip(candidates[best].tolist(), promised[best].tolist(), strict=True):
                self._add_term(cause, edges, gain)
                self._add(design.contexts_of(cause), _CONTEXT)
            is_added[best] = True
            self._fit = self._fit.maximised()

    def _drop_needless(self) -> dict[int, float]:
        """Drop each cause that the others can replace, weakest first. Returns the gain of each that stays."""
        needed = {cause: self._least_gain(cause) for cause in self._terms if cause != self._design.effect}
        while True:
            # Most go at once: they gain too little even if no other weight rises in their place.
            likelihood = self._fit.likelihood
            at_most = {cause: likelihood - self._without(cause).likelihood for cause in needed}
            weak = [cause for cause in needed if at_most[cause] < needed[cause]]
            gains = at_most if weak else {cause: self._gain(cause) for cause in needed}
            weak = weak or [cause for cause in needed if gains[cause] < needed[cause]]
            if not weak:
                return gains
            weakest, *others = sorted(weak, key=gains.__getitem__)
            self._drop(weakest)
            for cause in others:  # each may have gained from the loss of those before it
                if self._gain(cause, needed[cause]) < needed[cause]:
                    self._drop(cause)
            needed = {cause: gain for cause, gain in needed.items() if cause in self._terms}

    def _least_gain(self, cause: int) -> float:
        alone = self.gains_alone[cause]
        extra_edges = max(len(self._terms[cause].edges) - len(self._design.surroundings.edges), 0)
        overfitting = extra_edges / 2
        # A cause that showed only after others were added has had several tries at passing by chance.
        threshold = self._threshold if alone > _PROMISE * self._threshold else _LATE_FACTOR * self._threshold
        return max(threshold, min(_KEPT_SHARE * alone, _KEPT_CAP), _LEAST_KEPT_SHARE * alone) + overfitting

    def _without(self, cause: int) -> Fit:
        return self._fit.without(self._owners == cause)

    def _gain(self, cause: int, least: float = 0.0) -> float:
        """What the best fit without a cause loses. Below `least` it is only a bound."""
        if round(self._fit.explained[self._owners == cause].sum()) < LEAST_EVENTS:
            return 0.0
        likelihood = self._fit.likelihood
        return likelihood - self._without(cause).maximised(likelihood, least).likelihood

    def _drop(self, cause: int) -> None:
        self._fit = self._without(cause).maximised()
        del self._terms[cause]

    def explanation(self) -> Explanation:
        """The links, fitted again without the contexts, which look ahead and so cannot be parents."""
        effect = self._design.effect
        self._fit = self._fit.without(self._owners == _CONTEXT).maximised()
        gains = self.gains | {effect: self._gain(effect, self._threshold)}
        if gains[effect] < self._threshold:
            self._drop(effect)
        links = [self._link(cause, gains[cause]) for cause in self._terms]
        return Explanation([link for link in links if link.share], self._fit.explained[self._owners == _BACKGROUND])

    def _link(self, cause: int, gain: float) -> CausalLink:
        fit, (pairs, edges) = self._fit, self._terms[cause]
        weights, explained = (self._by_reach(each[self._owners == cause]) for each in (fit.weights, fit.explained))
        events = float(explained.sum())
        return CausalLink(
            cause,
            self._design.effect,
            gain,
            share=min(events / len(fit.rates), 1.0),
            delay=int(pairs.quantiles(edges, weights, fit.rates, np.array([0.5]))[0]),
            across=float(explained[1:].sum()) / events if events else 0.0,
            edges=edges.tolist(),
            rates=weights.tolist(),
        )
