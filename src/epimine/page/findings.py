"""What the page tells of each episode of the summary."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from epimine.counting.measures import DISJOINT
from epimine.counting.scope import Scope
from epimine.episodes import Episode, Shape, parse
from epimine.log.eventlog import EventLog
from epimine.page.activity import Bars, TimeAxis
from epimine.page.places import Places
from epimine.page.wording import moments
from epimine.runtime.arrays import Longs
from epimine.significance.discovery import PartCounter
from epimine.significance.group_times import GroupTimes

_GROUPS_SHOWN, _EXAMPLES = 5, 3


class Delay(NamedTuple):
    """From the end of `before` to the start of `after`; without `after`, from the start of `before` to its end."""

    before: Episode
    after: Episode | None
    low: float  # ticks: the 10th, 50th and 90th percentiles
    median: float
    high: float


class Example(NamedTuple):
    group: str | None
    start: str
    place: str


class Finding(NamedTuple):
    episode: Episode
    figures: dict[str, Any]  # its row of the summary
    window: int  # in ticks
    length: float  # the median, in ticks
    delays: list[Delay]
    when: Bars
    groups: list[tuple[str, float]]  # those with the largest shares of the occurrences
    examples: list[Example]


def finding_of(log: EventLog, by_type: GroupTimes, axis: TimeAxis, figures: dict[str, Any]) -> Finding:
    """The details of a row of the summary, from one match of each occurrence that its support counts."""
    episode, scope = parse(figures["episode"]), Scope.of_log(log, figures["window"], DISJOINT)
    assert scope.window
    events = np.concatenate([by_type.events_of(log.type_codes[name]) for name in set(episode.types)])
    counter = PartCounter(log, scope, events)
    ((firsts, lasts),) = counter.occurrences([episode])
    matches = counter.positions[counter.matches(episode)[_disjoint(firsts, lasts)]]
    times = log.times[matches]
    starts, lengths = times.min(axis=1), np.ptp(times, axis=1)
    groups = log.groups_of(matches[:, 0])
    present, counts = np.unique(groups, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_GROUPS_SHOWN]
    ranks = np.unique(np.linspace(0, len(starts) - 1, _EXAMPLES).astype(np.int64))
    chosen = np.argsort(starts, kind="stable")[ranks].tolist()
    places = Places(log.origin)
    return Finding(
        episode,
        figures,
        scope.window,
        float(np.median(lengths)),
        list(_delays(episode, times)),
        axis.bars(starts),
        [(log.group_names[int(present[at])], counts[at] / len(groups)) for at in commonest],
        [
            Example(log.group_names[int(groups[at])], start, places.of(log.rows[matches[at]]))
            for at, start in zip(chosen, moments(log.clock, starts[chosen].tolist()), strict=True)
        ],
    )


def _disjoint(firsts: Longs, lasts: Longs) -> list[int]:
    """Of minimal occurrences, each that starts after the last one taken has ended."""
    next_free = np.searchsorted(firsts, lasts, side="right").tolist()
    taken, place = [], 0
    while place < len(next_free):
        taken.append(place)
        place = next_free[place]
    return taken


def _delays(episode: Episode, times: Longs) -> Iterator[Delay]:
    """`times` has a column for each event of the episode, in the order of its text."""

    def percentiles(delays: Longs) -> list[float]:
        return np.percentile(delays, [10, 50, 90]).tolist()

    bounds = accumulate((part.size for part in episode.parts), initial=0)
    columns = [times[:, first:stop] for first, stop in pairwise(bounds)]
    if episode.shape is Shape.PARALLEL:
        yield Delay(episode, None, *percentiles(np.ptp(times, axis=1)))
    for at, part in enumerate(episode.parts):
        if at and episode.shape is Shape.SERIAL:
            yield Delay(
                episode.parts[at - 1], part, *percentiles(columns[at].min(axis=1) - columns[at - 1].max(axis=1))
            )
        yield from _delays(part, columns[at])
