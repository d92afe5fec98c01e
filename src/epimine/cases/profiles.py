"""The table on which rows are scored beside the counts of types. Cases with equal features share a *profile*."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epimine.cases.classes import Cases
from epimine.cases.features import supports_at_windows
from epimine.cases.regression import hash_factors
from epimine.cases.selection import Row
from epimine.runtime.arrays import Flags, Floats, Longs
from epimine.runtime.memory import require_memory

_MOST_COUNTED_TYPES = 100
_COPIES_OF_A_TABLE = 4  # while it is fitted


class _Cells(NamedTuple):
    """The values of some columns that are not 0."""

    width: int
    cases: Longs
    columns: Longs
    values: Floats


def profiles_of(cases: Cases, rows: Sequence[Row], is_training: Flags, threads: int) -> tuple[Longs, Floats]:
    """The profile of each case, and the table of profiles.

    Its columns say whether each row holds, how often each of the most telling types occurs, and whether it does.
    """
    counts = _type_counts(cases, is_training)
    parts = [_presences(cases, rows, threads), counts, counts._replace(values=np.ones_like(counts.values))]
    *first_columns, width = np.cumsum([0, *(part.width for part in parts)])
    members = np.concatenate([part.cases for part in parts])
    columns = np.concatenate([first + part.columns for first, part in zip(first_columns, parts, strict=True)])
    values = np.concatenate([part.values for part in parts])
    hashes = np.bincount(members, values * hash_factors(width)[columns], len(cases))
    distinct, profile_of_case = np.unique(hashes, return_inverse=True)
    require_memory(_COPIES_OF_A_TABLE * len(distinct) * width * values.itemsize)
    table = np.zeros((len(distinct), width))
    table[profile_of_case[members], columns] = values
    return profile_of_case, table


def _presences(cases: Cases, rows: Sequence[Row], threads: int) -> _Cells:
    groups, columns, _ = supports_at_windows(cases.events, [(row.episode, row.window) for row in rows], threads)
    return _Cells(len(rows), cases.case_of_group[groups], columns.astype(np.int64), np.ones(len(groups)))


def _type_counts(cases: Cases, is_training: Flags) -> _Cells:
    """For each of the most telling types, the logarithm of how often a case has it."""
    type_count = len(cases.events.type_names)
    keys = cases.case_of_group[cases.events.group_numbers()] * type_count + cases.events.types
    keys, counts = np.unique(keys, return_counts=True)
    members, types = np.divmod(keys, type_count)
    values = np.log1p(counts)
    # The square of a correlation with the class, up to a factor that all types share.
    centred = np.where(is_training, cases.is_first - cases.is_first[is_training].mean(), 0)
    trained = values * is_training[members]
    sums, squares = np.bincount(types, trained, type_count), np.bincount(types, trained**2, type_count)
    spreads = squares - sums**2 / is_training.sum()
    varying = np.flatnonzero(spreads > 1e-9 * squares)
    strengths = np.bincount(types, values * centred[members], type_count)[varying] ** 2 / spreads[varying]
    chosen = varying[np.argsort(-strengths, kind="stable")[:_MOST_COUNTED_TYPES]]
    places = np.full(type_count, -1)
    places[chosen] = np.arange(len(chosen))
    is_chosen = places[types] >= 0
    return _Cells(len(chosen), members[is_chosen], places[types[is_chosen]], values[is_chosen])
