"""The kernel that tests links, against a literal count in each window."""

import itertools
import random

import numpy as np
import pytest
from logs import log_of

from epimine.significance.group_times import GroupTimes
from epimine.significance.links import AFTER, AROUND, BEFORE, CAUSED, FACING, TYPE, LinkFinder, probes_of

MINUTE = 60


def windows_of(age, oldest, window, side, period):
    """The first tick of the case, and of each control that fits the group."""
    case = {AFTER: age, BEFORE: age - window + 1, AROUND: age - (window - 1) // 2}[side]
    mirror = []
    if period or side == AROUND:
        others = [case + turns * (period or window) for turns in (-3, -2, -1, 1, 2, 3)]
    else:
        mirror = [age - window + 1 if side == AFTER else age]
        others = [begin for turns in (1, 2) for begin in (age + turns * window, age - (turns + 1) * window + 1)]
    return case, mirror + [begin for begin in others if begin >= 0 and begin + window - 1 <= oldest]


def caused_shares(times, free, anchors, window, side, calendar):
    """For each type that the cases hold half as often again as the controls, the share of anchors that cause it."""
    types, shares = times.log.types, {}
    for code in set(types.tolist()):
        hits = chance = 0
        for anchor in anchors:
            in_group = times.groups == times.groups[anchor]
            oldest, ages = times.ages[in_group].max(), times.ages[in_group & free & (types == code)]
            period = MINUTE if calendar and oldest + 1 >= 3 * MINUTE else 0
            case, controls = windows_of(times.ages[anchor], oldest, window, side, period)
            held = [bool(((begin <= ages) & (ages < begin + window)).any()) for begin in (case, *controls)]
            if controls:
                hits, chance = hits + held[0], chance + np.mean(held[1:])
        if hits and hits >= 1.5 * chance:
            shares[code] = (hits - chance) / (len(anchors) - chance)
    return shares


@pytest.mark.parametrize("seed", range(6))
def test_links_are_those_of_a_literal_count(seed):
    rng = random.Random(seed)
    events = [(f"g{span}", rng.randrange(span), rng.choice("abcde")) for span in (9, 70, 900) for _ in range(span // 4)]
    events += [(group, time + rng.randint(-2, 4), "f") for group, time, name in events if name == "a"]
    times = GroupTimes(log_of(events), None)
    free = np.array([rng.random() < 0.9 for _ in times.ages])
    finder, hub = LinkFinder(times, free), times.events_of(0)
    for window, side, calendar in itertools.product((1, 4, 7), (AFTER, BEFORE, AROUND), (False, True)):
        probed = AFTER if side == BEFORE and not calendar else side
        rows = finder.links(hub, probes_of([0, len(hub)], [window], [probed]), 0, calendar=calendar)
        found = {int(row[TYPE]): row[CAUSED] for row in rows if row[FACING] == side}
        assert found == pytest.approx(caused_shares(times, free, finder.anchors(hub, window), window, side, calendar))
        assert window == 1 or times.log.type_codes["f"] in found or side == BEFORE
