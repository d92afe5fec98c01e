"""Cutting a log down to the events that an answer can use. Episodes that meet the query keep their supports."""

from dataclasses import replace

import numpy as np

from epimine.kernels.arrays import Flags
from epimine.kernels.timeline import build_timeline
from epimine.kernels.zones import mark_near
from epimine.log.eventlog import EventLog
from epimine.log.scope import Scope
from epimine.search.query import Query


def narrowed(log: EventLog, scope: Scope, query: Query, least_support: int, threads: int) -> EventLog:
    """The log without excluded or hopelessly rare types, and without events far from a type that is needed."""
    counts = np.bincount(log.types, minlength=len(log.type_names))
    most_per_event = scope.window or 1 if scope.measure == "windows" else 1
    useful = counts >= (1 if scope.measure == "head" else min(-(-least_support // most_per_event), len(log) + 1))
    useful[[log.type_codes[name] for name in query.exclude if name in log.type_codes]] = False
    if not useful.all():
        log = _select(log, useful[log.types])
    if query.needed:
        line, kept = build_timeline(log, Scope(scope.window), threads), np.ones(len(log), np.bool_)
        for name in query.needed:
            near = np.zeros(len(log), np.bool_)
            before = name != query.starts_with or name == query.ends_with
            later = name != query.ends_with or name == query.starts_with
            mark_near(line, log.type_codes[name], before, later, near)
            kept &= near
        log = _select(log, kept)
    return log


def _select(log: EventLog, kept: Flags) -> EventLog:
    """Good for counting only: rows and the names of groups are not carried along."""
    events = np.flatnonzero(kept)
    starts = np.searchsorted(events, log.group_starts)
    starts = starts[np.concatenate([[True], starts[1:] != starts[:-1]])]
    return replace(log, times=log.times[events], types=log.types[events], group_starts=starts)
