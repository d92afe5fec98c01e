"""What a column of presences says about the classes: alone, and beyond the rows that are already chosen.

A *stratum* holds the cases to which those rows give about the same chance of being in the first class. Within each,
a column makes a table of two by two, and one that repeats the rows makes tables that show nothing.
"""

import math

from epimine.runtime.arrays import Floats, Longs
from epimine.runtime.jit import helper, inline, kernel

OTHER, FIRST = range(2)  # the columns of a count of cases
_NEGLIGIBLE = 1e-12


@inline
def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1.0) - math.lgamma(chosen + 1.0) - math.lgamma(count - chosen + 1.0)


@helper
def _evidence(firsts: int, others: int, all_firsts: int, all_others: int) -> float:
    """-ln of the p-value of Fisher's exact test. It is two-sided: twice the tail on the side that is seen."""
    if firsts * all_others < others * all_firsts:
        firsts, others, all_firsts, all_others = others, firsts, all_others, all_firsts
    log_chance = _log_choose(all_firsts, firsts) + _log_choose(all_others, others)
    log_chance -= _log_choose(all_firsts + all_others, firsts + others)
    tail = term = 1.0  # in units of the chance of this very table
    while others > 0 and firsts < all_firsts and term > _NEGLIGIBLE:
        term *= (all_firsts - firsts) / (firsts + 1) * others / (all_others - others + 1)
        tail += term
        firsts, others = firsts + 1, others - 1
    return max(0.0, -log_chance - math.log(2 * tail))


@kernel
def fill_evidence(held: Longs, totals: Longs, evidence: Floats, most_evidence: Floats) -> None:
    """For each row of `held`, its evidence, and the most that any subset of its cases has: that of one class alone."""
    all_firsts, all_others = totals[FIRST], totals[OTHER]
    for row in range(len(held)):
        firsts, others = held[row, FIRST], held[row, OTHER]
        evidence[row] = _evidence(firsts, others, all_firsts, all_others)
        most_evidence[row] = max(
            _evidence(firsts, firsts * 0, all_firsts, all_others), _evidence(others * 0, others, all_firsts, all_others)
        )


@inline
def _term(seen: float, fitted: float, expected: float) -> float:
    return seen * math.log(max(fitted, _NEGLIGIBLE) / expected) if seen > 0 else 0.0


@helper
def gain_within(held: Longs, totals: Longs) -> float:
    """The log-likelihood that one odds ratio, Mantel and Haenszel's, adds to the strata. Both have a row for each."""
    for_first = for_other = 0.0
    for stratum in range(len(totals)):
        size = totals[stratum, FIRST] + totals[stratum, OTHER]
        for_first += held[stratum, FIRST] * (totals[stratum, OTHER] - held[stratum, OTHER]) / size
        for_other += held[stratum, OTHER] * (totals[stratum, FIRST] - held[stratum, FIRST]) / size
    if for_first == for_other:
        return 0.0
    # Taking the odds of the class that the column disfavours keeps the ratio from 0 to 1, so never infinite.
    rare = FIRST if for_first < for_other else OTHER
    odds, gain = min(for_first, for_other) / max(for_first, for_other), 0.0
    for stratum in range(len(totals)):
        rares, commons = float(totals[stratum, rare]), float(totals[stratum, 1 - rare])
        seen, inside = float(held[stratum, rare]), float(held[stratum, FIRST] + held[stratum, OTHER])
        size = rares + commons
        outside = size - inside
        if inside == 0 or outside == 0 or rares == 0 or commons == 0:
            continue
        # The table with these margins and this odds ratio solves a quadratic. Each form avoids cancellation.
        linear = commons - inside + odds * (rares + inside)
        root = math.sqrt(linear * linear + 4 * (1 - odds) * odds * rares * inside)
        fit = 2 * odds * rares * inside / (linear + root) if linear > 0 else (root - linear) / (2 * (1 - odds))
        gain += _term(seen, fit, inside * rares / size)
        gain += _term(inside - seen, inside - fit, inside * commons / size)
        gain += _term(rares - seen, rares - fit, outside * rares / size)
        gain += _term(commons - inside + seen, commons - inside + fit, outside * commons / size)
    return gain


@helper
def bound_within(held: Longs, totals: Longs, x_log_x: Floats) -> float:
    """The most that any subset of a column's cases can gain.

    Information is convex in a table's counts, so the best subset has all of one class and none of the other.
    """
    bound = 0.0
    for kept in (OTHER, FIRST):
        gain = 0.0
        for stratum in range(len(totals)):
            own, size = totals[stratum, kept], totals[stratum, FIRST] + totals[stratum, OTHER]
            taken = held[stratum, kept]
            gain += (x_log_x[size] - x_log_x[size - taken]) - (x_log_x[own] - x_log_x[own - taken])
        bound = max(bound, gain)
    return bound
