"""Episodes worth trying as rules: those that recur in the run-up to incidents."""

from collections.abc import Collection

import numpy as np

from epimine.alerts.history import History
from epimine.counting.measures import GROUPS
from epimine.counting.scope import Scope
from epimine.episodes import Episode, parse_all
from epimine.log.events import SortedEvents
from epimine.results.tables import ranked
from epimine.runtime.arrays import Longs, spread
from epimine.search.backend import MemoryBackend
from epimine.search.options import Kind
from epimine.search.query import Query
from epimine.search.strategy import frequent_episodes

_LONGEST_RUN_UP = 5_000  # events
_MOST_EVENTS = 500_000
_MOST_OF_A_KIND = 1_500
FEWEST_INCIDENTS = 3


def run_ups_of(history: History) -> SortedEvents:
    """A log with a group for each incident: the events that could be part of an alert that foretells it.

    Where that would be very large, it takes each run-up's last events, and incidents spread evenly over the log.
    """
    log, timing, incidents = history.log, history.timing, history.incidents
    window = history.counter.scope.window
    firsts = np.maximum(log.group_starts[log.groups_of(incidents)], incidents - _LONGEST_RUN_UP)
    stops = _first_within(log, firsts, incidents, max(timing.min_lead, log.ties == "unordered") - 1)
    if window is not None:
        firsts = _first_within(log, firsts, incidents, timing.horizon + window - 1)
    stops = np.maximum(stops, firsts)
    every = int((stops - firsts).sum()) // _MOST_EVENTS + 1
    owners, events = spread(firsts[::every], stops[::every])
    # The last event of an incident is followed by quiet, so a target event has little to foretell.
    is_kept = ~history.is_target[events]
    return log.regrouped(events[is_kept], np.append(0, np.cumsum(np.bincount(owners[is_kept]))))


def _first_within(log: SortedEvents, lows: Longs, incidents: Longs, length: int) -> Longs:
    """For each incident, the first position from its low that is at most `length` ticks before it, or its own."""
    highs = incidents
    while (lows < highs).any():
        middles = (lows + highs) // 2
        is_within = ((log.times[incidents] - log.times[middles]).view(np.uint64) <= length) | (lows == highs)
        lows, highs = np.where(is_within, lows, middles + 1), np.where(is_within, middles, highs)
    return lows


def recurring(
    run_ups: SortedEvents, window: int | None, types: Collection[str], sizes: tuple[int, int], threads: int
) -> list[Episode]:
    """The serial and parallel episodes of these types, from the one size to the other, in the most run-ups."""
    log = run_ups.where(np.isin(run_ups.types, [run_ups.type_codes[name] for name in types]))
    texts: list[str] = []
    kinds: tuple[Kind, ...] = ("serial", "parallel")
    for kind in kinds:
        query = Query(
            kind=kind, min_support=FEWEST_INCIDENTS, top=_MOST_OF_A_KIND, min_size=sizes[0], max_size=sizes[1]
        )
        found = frequent_episodes(MemoryBackend(log, threads), Scope(window, GROUPS), query)
        texts += ranked(found, query.top)[1].to_list()
    return parse_all(sorted(texts))
