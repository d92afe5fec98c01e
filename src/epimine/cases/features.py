"""A table of groups by episodes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.log.eventlog import EventLog
from epimine.log.events import SortedEvents
from epimine.results.tables import support_column
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.memory import require_memory

GROUP_COLUMN = "group"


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
    columns = [log.group_names.alias(GROUP_COLUMN)]
    for episode, *cells in zip(episodes, *counted, strict=True):
        for window, (groups, supports) in zip(windows, cells, strict=True):
            name = feature_name(episode, window.text, len(windows) > 1)
            columns.append(_filled(name, log.group_count, groups, supports))
    return pl.DataFrame(columns)


def _filled(name: str, height: int, groups: Ints, supports: Supports) -> pl.Series:
    column = np.zeros(height, supports.dtype)
    column[groups] = supports
    return pl.Series(name, column) if column.dtype == np.int64 else support_column(column, name)
