"""`--score` and `--against`: each sequence's share of its size, against chance or against another counter."""

import math
import sys

import numpy as np

from epimine.results.tables import ratios
from epimine.runtime.arrays import Floats, Supports
from epimine.runtime.memory import require_memory
from epimine.streams.levels import Level, LevelReader, aligned, sequence_keys
from epimine.streams.wide import to_integers

ShareColumns = dict[str, Floats]

_ROW_BYTES = 160


def with_shares(ours: LevelReader, size: int, score: bool, theirs: LevelReader | None) -> tuple[Level, ShareColumns]:
    """The rows of one size, and the columns that follow `frequency`."""
    level = ours.of_size(size)
    totals, level = ours.totals(level), ours.among(level, ours.plan.episodes)
    if theirs is not None:
        other, other_totals = _to_compare(ours, theirs, size)
        level, other = aligned(level, other)
    share = _shares(level, totals)
    columns = {"share": share}
    if score:
        chance = _product_of_step_shares(ours, level)
        floats = np.array([total if total <= sys.float_info.max else math.inf for total in totals.tolist()], np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns |= {"expected": floats[level.groups] * chance, "lift": share / chance}
    if theirs is not None:
        other_share = _shares(other, other_totals)
        columns |= {"other_share": other_share, "shift": _shifts(share, other_share)}
    return level, columns


def _to_compare(ours: LevelReader, theirs: LevelReader, size: int) -> tuple[Level, Supports]:
    """The other's rows and totals. If only ours are by group, each group meets the other's whole."""
    level = theirs.of_size(size)
    totals, level = theirs.totals(level), theirs.among(level, ours.plan.episodes)
    if ours.groups is None or theirs.groups is not None:
        return level, totals
    groups, rows = np.unique(ours.of_size(1).groups), len(level.groups)
    require_memory(len(groups) * rows * (_ROW_BYTES + 16 * size))
    repeated = level.pick(np.tile(np.arange(rows), len(groups)))
    return repeated._replace(groups=np.repeat(groups, rows)), np.repeat(totals, len(ours.groups))


def _shares(level: Level, totals: Supports) -> Floats:
    return ratios(to_integers(level.counts), np.maximum(totals, 1)[level.groups])


def _product_of_step_shares(ours: LevelReader, level: Level) -> Floats:
    singles = ours.of_size(1)
    shares, known = _shares(singles, ours.totals(singles)), len(singles.groups)
    product, groups = np.ones(len(level.groups)), np.concatenate([singles.groups, level.groups])
    for types in level.sequences:
        keys = sequence_keys([groups, np.concatenate([singles.sequences[0], types])])
        if keys.max(initial=0) > 4 * len(keys):
            keys = np.unique(keys, return_inverse=True)[1]
        share_of_key = np.zeros(keys.max(initial=0) + 1)
        share_of_key[keys[:known]] = shares
        product *= share_of_key[keys[known:]]
    return product


def _shifts(ours: Floats, theirs: Floats) -> Floats:
    """Each term of the Jensen-Shannon divergence, in bits, with the sign of the change."""
    change = (ours - theirs) / (ours + theirs)
    # Taken from the change, the logarithms stay precise where the shares are close. A share of 0 adds nothing.
    nats = ours * np.log1p(np.where(ours > 0, change, 0)) + theirs * np.log1p(np.where(theirs > 0, -change, 0))
    return np.sign(change) * np.abs(nats) / (2 * math.log(2))
