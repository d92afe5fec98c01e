"""The map of which types follow which more often than chance explains."""

import math
from typing import NamedTuple

import numpy as np

from epimine.page.activity import MOST_TYPES
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.jit import kernel
from epimine.runtime.messages import progress
from epimine.significance.discovery import FALSE_ALARM_RATE
from epimine.significance.group_times import GroupTimes
from epimine.significance.links import AFTER, FACING, SURPRISE, TYPE, LinkFinder, probes_of

_MOST_TRIED, _MOST_LINKS = 400, 2000
_WINDOWS_AWAY = 3
_CLOSE_KNIT = 0.8  # the share of a family's pairs that are linked, from which it is put in the order of time


class Follow(NamedTuple):
    """Of all events of the first type, those that have the second in their window."""

    events: int
    followed: int
    followed_later: int  # not counting an event of the second type that is simultaneous
    nearby: float | None  # the share of windows some way before and after them that hold it, if the groups have any

    @property
    def share(self) -> float:
        return self.followed / self.events


class FollowMap(NamedTuple):
    firsts: list[int]  # types, with linked ones next to each other
    seconds: list[int]
    links: dict[tuple[int, int], Follow]
    is_whole: bool


def follow_map(times: GroupTimes, wanted: set[int]) -> FollowMap:
    """The strongest links from the commonest types and the `wanted` ones, among at most `MOST_TYPES` types."""
    totals = np.diff(times.type_starts)
    tried = sorted(wanted.union(np.argsort(-totals, kind="stable")[:_MOST_TRIED].tolist()))
    least = math.log10(len(tried) * len(totals) / FALSE_ALARM_RATE)
    finder = LinkFinder(times, np.ones(len(times.log), np.bool_))
    surprises: dict[tuple[int, int], float] = {}
    with progress("Mapping the types", len(tried)) as shown:
        for first in tried:
            events = times.events_of(first)
            probes = probes_of([0, len(events)], [times.window], [AFTER])
            rows = finder.links(events, probes, least)
            rows = rows[
                (rows[:, FACING] == AFTER) & np.isin(rows[:, TYPE], finder.firm_types(events, probes[0], AFTER, least))
            ]
            for second, surprise in rows[:, [TYPE, SURPRISE]].tolist():
                if second != first:
                    surprises[first, int(second)] = surprise
            shown.advance()

    links: dict[tuple[int, int], Follow] = {}
    types: set[int] = set()
    for pair in sorted(surprises, key=lambda pair: -surprises[pair]):
        if len(links) < _MOST_LINKS and len(types.union(pair)) <= MOST_TYPES:
            links[pair] = _follow(times, *pair)
            types.update(pair)
    order = _neighbours_together(links)
    firsts, seconds = ({pair[side] for pair in links} for side in (0, 1))
    is_whole = len(links) == len(surprises) and len(tried) == len(totals)
    return FollowMap([c for c in order if c in firsts], [c for c in order if c in seconds], links, is_whole)


def _follow(times: GroupTimes, first: int, second: int) -> Follow:
    """The link test takes one event from each burst, so the figures are counted afresh on all."""
    firsts, seconds, window = times.events_of(first), times.events_of(second), times.window

    def count(begin: int, stop: int, *, by_position: bool = False, whole: bool = False) -> tuple[int, int]:
        return _count_holding(times.ages, times.groups, times.spans, firsts, seconds, begin, stop, by_position, whole)

    is_ordered = times.log.ties == "row-order"
    followed, _ = count(0, window, by_position=is_ordered)
    followed_later = followed if is_ordered else count(1, window)[0]
    away = _WINDOWS_AWAY * window
    holding, windows = np.add(count(-away, window - away, whole=True), count(away, window + away, whole=True)).tolist()
    return Follow(len(firsts), followed, followed_later, holding / windows if windows else None)


@kernel
def _count_holding(
    ages: Longs,
    groups: Ints,
    spans: Longs,
    firsts: Longs,
    seconds: Longs,
    begin: int,
    stop: int,
    by_position: bool,
    whole: bool,
) -> tuple[int, int]:
    """How many of the stretches from `begin` up to `stop` ticks after each of `firsts` hold one of `seconds`, of all.

    With `by_position` only a later event counts, and with `whole` only a stretch that lies within its group.
    """
    holding = stretches = place = 0
    for first in firsts:
        group, age = groups[first], ages[first]
        if whole and (age + begin < 0 or stop > spans[group] - age):
            continue
        while place < len(seconds):
            second = seconds[place]
            is_early = second < first if by_position else ages[second] - age < begin
            if groups[second] > group or (groups[second] == group and not is_early):
                holding += groups[second] == group and ages[second] - age < stop
                break
            place += 1
        stretches += 1
    return holding, stretches


def _neighbours_together(links: dict[tuple[int, int], Follow]) -> list[int]:
    """The types in an order that shows families as blocks: average-linkage clustering, largest family first."""
    codes = sorted({code for pair in links for code in pair})
    shares = np.zeros((len(codes), len(codes)))
    for (first, second), link in links.items():
        shares[codes.index(first), codes.index(second)] = link.share
    families, ties = [[place] for place in range(len(codes))], shares + shares.T
    while ties.any():
        sizes = np.array([max(len(family), 1) for family in families])
        one, other = divmod(int((ties / np.outer(sizes, sizes)).argmax()), len(codes))
        if shares[np.ix_(families[other], families[one])].sum() > shares[np.ix_(families[one], families[other])].sum():
            one, other = other, one  # the family that tends to come first stands first
        families[one], families[other] = families[one] + families[other], []
        within = shares[np.ix_(families[one], families[one])]
        if np.count_nonzero(within + within.T) >= _CLOSE_KNIT * len(within) * (len(within) - 1):
            families[one] = [families[one][at] for at in np.argsort((within.T - within).sum(axis=1), kind="stable")]
        ties[one] = ties[:, one] = ties[one] + ties[other]
        ties[other] = ties[:, other] = ties[one, one] = 0
    return [codes[place] for family in sorted(families, key=len, reverse=True) for place in family]
