"""Bases under `--max-gap 1`, counted as they were read: with no backlog, and with no group for each record."""

from contextlib import suppress

import numpy as np

from epimine.log.names import Names
from epimine.reading.formats.dna import Bases
from epimine.reading.formats.dna_kernels import BASES, BLANK
from epimine.runtime.arrays import Integers
from epimine.runtime.memory import OutOfMemory
from epimine.streams.adjacent import Stretches
from epimine.streams.dense import DenseTable
from epimine.streams.items import NO_ITEMS, Items, renumbered
from epimine.streams.state import CounterState


def prepare_for_kmers(state: CounterState, coming: int) -> bool:
    """Whether `add_kmers` can count the `coming` bases, for which the table is changed if that pays."""
    plan = state.plan
    if not plan.adjacent or plan.last or plan.episodes or plan.per_group or plan.approximate_in:
        return False
    tally = state.current_tally()
    state.types.encode(list(BASES))
    with suppress(OutOfMemory):  # the ordinary way of counting reports it, and gives its items back
        tally.fit(len(state.types), coming=coming)
    return isinstance(tally.table, DenseTable) and tally.types == len(state.types)


def add_kmers(state: CounterState, bases: Bases) -> None:
    """Only the last record stays open, with the bases at which a later sequence may begin."""
    state.close_groups(but=bases.groups[0])
    tally, context = state.current_tally(), state.plan.max_size - 1
    assert isinstance(tally.table, DenseTable)
    codes = state.types.encode(list(BASES))
    types: Integers = bases.codes if (codes == np.arange(len(BASES))).all() else renumbered(bases.codes, codes)
    earlier = state.backlog.items.types[max(state.backlog.size - context, 0) :].astype(types.dtype)
    bounds = np.append(bases.starts, len(bases))
    blanks = np.diff(np.searchsorted(np.flatnonzero(types == BLANK), bounds))
    bounds[1:] += len(earlier)
    types = np.concatenate([earlier, types])
    tally.table.count_adjacent(Stretches(types, bounds), Stretches(earlier, np.array([0, len(earlier)])))
    tally.lengthen(bases.lengths - blanks)
    tally.keep_groups(np.array([len(bases.starts) - 1]))
    state.groups = Names([bases.groups[-1]])
    last = types[max(bounds[-2], len(types) - context) :].astype(np.int32)
    state.replace_backlog(Items(last, np.zeros(len(last), np.int32), NO_ITEMS.times))
