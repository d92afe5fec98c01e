"""Choosing rows on some groups, and scoring them on the rest beside the counts of types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.cases import regression
from epimine.cases.classes import Cases, Classes
from epimine.cases.features import Window
from epimine.cases.profiles import profiles_of
from epimine.cases.search import SearchSettings
from epimine.cases.selection import Row, select
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Flags, Floats
from epimine.runtime.messages import counted

TRAINING_SHARE = 0.7
_RIDGES = (regression.WEAK_RIDGE, 1.0, 100.0)
_STANDARD_ERRORS = 2
_LEAST_SAVING = 0.02  # of the loss without any feature


class Scores(NamedTuple):
    """Of logistic regressions, on the groups kept out."""

    auc: float  # on the rows
    f1: float
    counts_auc: float  # on the counts of types
    counts_f1: float
    # Whether the rows and the counts together beat the counts. None if they do, but by no more than chance might.
    order_helps: bool | None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `epimine.comparison` returns."""

    log: EventLog
    rows: Sequence[Row]
    scores: Scores | None  # None if the groups on either side of the split are all of one class
    groups: pl.DataFrame  # group, label (true in the first class) and kept_out
    first_class: str  # completes "the groups …"
    is_complete: bool

    def __repr__(self) -> str:
        return "\n".join([self.describe(), repr(self.to_frame()), *self.verdict()])

    def to_frame(self) -> pl.DataFrame:
        """The table of `compare`."""
        schema = {name: pl.String if name in ("episode", "window") else pl.Float64 for name in Row._fields}
        rows = [(episode.text, window.text, *figures) for episode, window, *figures in self.rows]
        return pl.DataFrame(rows, schema, orient="row")

    def describe(self) -> str:
        """The two classes, as a sentence."""
        firsts = int(self.groups["label"].sum())
        others = self.groups.height - firsts
        return f"The first class is the {firsts:,} groups {self.first_class}, and the other has {others:,}."

    def verdict(self) -> list[str]:
        """What the scores mean, as sentences."""
        sentences = [] if self.rows else ["No episode tells the classes apart by more than chance explains."]
        if not self.is_complete:
            sentences.append("The episodes were too many to try them all, so the search took the most promising.")
        kept_out, scores = counted(int(self.groups["kept_out"].sum()), "group"), self.scores
        if scores is None:
            return [
                *sentences,
                "There are no scores, since a class fell wholly on one side of the split. Try --seed 1.",
            ]
        if self.rows:
            sentences.append(f"On {kept_out} kept out, the rows reach AUC {scores.auc:.3f} and F1 {scores.f1:.3f}.")
        where = "" if self.rows else f" on {kept_out} kept out"
        sentences.append(
            f"Counts of types alone reach AUC {scores.counts_auc:.3f} and F1 {scores.counts_f1:.3f}{where}."
        )
        if scores.order_helps:
            sentences.append("Order and timing add to the counts of types.")
        elif scores.order_helps is None:
            sentences.append("Order may add to the counts of types, but the groups kept out are too few to show it.")
        elif self.rows:
            sentences.append("Order adds nothing to the counts of types on the groups kept out.")
        return sentences


def compare_classes(
    log: EventLog, classes: Classes, windows: Sequence[Window], *, top: int, max_size: int, seed: int, threads: int
) -> Comparison:
    cases = classes.cases
    # The draw looks at neither events nor labels, so nothing in the groups kept out can reach the rows.
    places = np.random.default_rng(seed).permutation(len(cases))
    is_training = places < round(TRAINING_SHARE * len(cases))
    rows, is_complete = select(cases.where(is_training), windows, SearchSettings(top, max_size), threads)
    scores = None
    if all(0 < cases.is_first[part].mean() < 1 for part in (is_training, ~is_training)):
        is_tuning = is_training & (places >= round(TRAINING_SHARE**2 * len(cases)))
        scores = _scores(cases, rows, is_training, is_tuning, threads)
    groups = pl.DataFrame({"group": classes.names, "label": cases.is_first, "kept_out": ~is_training})
    return Comparison(log, rows, scores, groups, classes.first, is_complete)


def _scores(cases: Cases, rows: Sequence[Row], is_training: Flags, is_tuning: Flags, threads: int) -> Scores:
    """The ridge of the counts is the one that does best on `is_tuning`, a part of the training groups."""

    def predicted(table: Floats, ridge: Floats | float, learnt_on: Flags) -> Floats:
        profiles = profile_of_case[learnt_on]
        firsts = np.bincount(profiles, cases.is_first[learnt_on], len(table))
        fitted = regression.fit(table, firsts, np.bincount(profiles, minlength=len(table)), ridge)
        return fitted.logits(table)[profile_of_case]

    def tuning_loss(ridge: float) -> float:
        logits = predicted(counts, ridge, is_training & ~is_tuning)[is_tuning]
        return float(regression.losses(logits, cases.is_first[is_tuning]).sum())

    def figures(logits: Floats) -> tuple[float, float]:
        cut = regression.best_cut(logits[is_training], cases.is_first[is_training])
        return regression.auc(logits[is_kept_out], is_first), regression.f1(logits[is_kept_out] > cut, is_first)

    is_kept_out = ~is_training
    profile_of_case, both = profiles_of(cases, rows, is_training, threads)
    presences, counts = both[:, : len(rows)], both[:, len(rows) :]
    ridge, is_first = min(_RIDGES, key=tuning_loss), cases.is_first[is_kept_out]
    by_rows = predicted(presences, regression.WEAK_RIDGE, is_training)
    by_counts = predicted(counts, ridge, is_training)
    order_helps: bool | None = False
    if not all(map(_is_a_count, rows)):
        ridges = np.repeat([regression.WEAK_RIDGE, ridge], [len(rows), counts.shape[1]])
        by_both = predicted(both, ridges, is_training)
        savings = regression.losses(by_counts[is_kept_out], is_first) - regression.losses(
            by_both[is_kept_out], is_first
        )
        by_chance = _STANDARD_ERRORS * savings.std(ddof=1) / np.sqrt(len(savings))
        without_features = regression.fit(np.empty((len(is_first), 0)), is_first, np.ones(len(is_first), np.int64))
        negligible = _LEAST_SAVING * without_features.loss / len(is_first)
        if savings.mean() > negligible:
            order_helps = True if savings.mean() > by_chance else None
    return Scores(*figures(by_rows), *figures(by_counts), order_helps)


def _is_a_count(row: Row) -> bool:
    """Whether it says only that a type occurs at least so many times."""
    is_one_type = len(set(row.episode.types)) == 1 and not row.episode.is_pattern
    return is_one_type and (row.episode.size == 1 or row.window.scope.window is None)
