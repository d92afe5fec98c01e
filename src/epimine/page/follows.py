"""The map of which types follow which more often than chance explains."""

import math
from typing import NamedTuple

import numpy as np

from epimine.page.activity import MOST_TYPES
from epimine.runtime.messages import progress
from epimine.significance.discovery import FALSE_ALARM_RATE
from epimine.significance.group_times import GroupTimes
from epimine.significance.links import AFTER, CHANCE, HITS, SURPRISE, TYPE, LinkFinder, Probe

_MOST_TRIED, _MOST_LINKS = 400, 2000
_CLOSE_KNIT = 0.8  # the share of a family's pairs that are linked, from which it is put in the order of time


class Follow(NamedTuple):
    surprise: float
    share: float  # of the first type's events that the second follows
    by_chance: float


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
    found: dict[tuple[int, int], Follow] = {}
    with progress("Mapping the types", len(tried)) as shown:
        for first in tried:
            anchors = finder.anchors(times.events_of(first), times.window)
            rows = finder.firm_links(anchors, Probe(AFTER, times.window), least)
            for second, hits, chance, surprise in rows[:, [TYPE, HITS, CHANCE, SURPRISE]].tolist():
                if second != first:
                    found[first, int(second)] = Follow(surprise, hits / len(anchors), chance / len(anchors))
            shown.advance()

    links: dict[tuple[int, int], Follow] = {}
    types: set[int] = set()
    for pair in sorted(found, key=lambda pair: -found[pair].surprise):
        if len(links) < _MOST_LINKS and len(types.union(pair)) <= MOST_TYPES:
            links[pair] = found[pair]
            types.update(pair)
    order = _neighbours_together(links)
    firsts, seconds = ({pair[side] for pair in links} for side in (0, 1))
    is_whole = len(links) == len(found) and len(tried) == len(totals)
    return FollowMap([c for c in order if c in firsts], [c for c in order if c in seconds], links, is_whole)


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
