"""An order of the types in which as much of the evidence as possible points forward."""

import numpy as np

from epimine.causality.regression import Floats
from epimine.runtime.arrays import Longs


def forward_order(evidence: Floats) -> Longs:
    """The types, causes first, from evidence[cause, effect]. Where nothing decides, they keep their order.

    The best order is a minimum feedback arc set, which is NP-hard. Here each type in turn moves to its best place,
    until none gains by moving.
    """
    net = evidence - evidence.T
    order = _sources_first(evidence)
    has_moved = True
    while has_moved:
        has_moved = False
        for code in np.flatnonzero(net.any(axis=1)).tolist():
            place = int(np.flatnonzero(order == code)[0])
            others = np.delete(order, place)
            forward = np.append(0, np.cumsum(net[others, code]))  # at each place, but for a constant
            if forward.max() > forward[place] + 1e-9:
                best = np.flatnonzero(forward == forward.max())
                order, has_moved = np.insert(others, best[np.abs(best - place).argmin()], code), True
    return order


def _sources_first(evidence: Floats) -> Longs:
    """Each time a type with no cause left, or else the one whose evidence points forward most."""
    inward, outward, links_in = evidence.sum(axis=0), evidence.sum(axis=1), np.count_nonzero(evidence, axis=0)
    is_placed, order = np.zeros(len(evidence), bool), []
    for _ in range(len(evidence)):
        cost = np.where(links_in == 0, -np.inf, inward - outward)
        code = int(np.where(is_placed, np.inf, cost).argmin())
        order.append(code)
        is_placed[code] = True
        inward -= evidence[code]
        outward -= evidence[:, code]
        links_in -= evidence[code] > 0
    return np.array(order)
