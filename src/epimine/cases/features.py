"""A table of groups by episodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.log.eventlog import EventLog
from epimine.log.events import SortedEvents
from epimine.results.tables import support_column
from epimine.runtime.arrays import Ints, Longs, Supports, unsigned
from epimine.runtime.jit import kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import equal_cuts, run_all

GROUP_COLUMN = "group"
_SHARES_PER_THREAD = 8


class Window(NamedTuple):
    text: str  # as the user gave it
    scope: Scope


def case_counter(events: SortedEvents, scope: Scope, threads: int) -> LogCounter:
    """Each group is a finished case, so every deadline and every look back counts as reached."""
    return LogCounter(events, replace(scope, groups_are_finished=True), threads)


def supports_at_windows(
    events: SortedEvents, features: Sequence[tuple[Episode, Window]], threads: int
) -> tuple[Ints, Longs, Supports]:
    """The group, the feature and the support of every cell that is not 0, for episodes that each have a window."""
    pieces: list[tuple[Ints, Longs, Supports]] = [(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int64))]
    for window in {window for _, window in features}:
        places = [place for place, (_, own) in enumerate(features) if own == window]
        counter = case_counter(events, window.scope, threads)
        starts, groups, supports = counter.supports_by_group([features[place][0] for place in places])
        pieces.append((groups, np.repeat(places, np.diff(starts)), supports))
    groups, columns, supports = map(np.concatenate, zip(*pieces, strict=True))
    return groups, columns, supports


def feature_name(episode: Episode, window: str, has_several_windows: bool) -> str:
    if has_several_windows:
        return f"{episode} @ {window}"
    # In quotes it is the same episode, and no longer the name of the first column.
    return f'"{episode}"' if episode.text == GROUP_COLUMN else episode.text


def feature_table(log: EventLog, episodes: Sequence[Episode], windows: Sequence[Window], threads: int) -> pl.DataFrame:
    """The columns of one episode stand together, in the order of the windows."""
    require_memory(len(episodes) * len(windows) * log.group_count * np.dtype(np.int64).itemsize)
    counted = [case_counter(log, window.scope, threads).columns_by_group(episodes) for window in windows]
    cells = [column for of_episode in zip(*counted, strict=True) for column in of_episode]
    names = [feature_name(episode, window.text, len(windows) > 1) for episode in episodes for window in windows]
    shares = [cells[first:stop] for first, stop in pairwise(equal_cuts(len(cells), _SHARES_PER_THREAD * threads))]
    columns = chain.from_iterable(run_all(partial(_dense_columns, log.group_count), filter(None, shares), threads))
    return pl.DataFrame([log.group_names.alias(GROUP_COLUMN), *map(support_column, columns, names)])


def _dense_columns(height: int, cells: Sequence[tuple[Ints, Supports]]) -> list[Supports]:
    """They share one array, since the system gives large arrays their memory several times as quickly."""
    columns = list(np.zeros((len(cells), height), np.int64))
    for place, (groups, supports) in enumerate(cells):
        if supports.dtype == np.int64:
            _scatter(groups, supports, columns[place])
        else:
            columns[place] = np.zeros(height, supports.dtype)
            columns[place][groups] = supports
    return columns


@kernel
def _scatter(groups: Ints, supports: Longs, column: Longs) -> None:
    """NumPy's own keeps other threads waiting."""
    for index in range(len(groups)):
        column[unsigned(groups[index])] = supports[index]
