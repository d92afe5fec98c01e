"""Recording all the extensions of a prefix that has automata, where the constraints no longer tell them apart.

This is `descend` less all that the other methods need. And prefixes with equal lists have equal extensions, which is
how a few long remainders that are alike come to have millions. So the records of a list that was met before are copied.
"""

from epimine.runtime.arrays import Positions, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper, inline
from epimine.search.query import ANY_SIZE
from epimine.search.serial.automata import (
    AT_ONCE,
    MOST_SHORT,
    follow,
    give_automata_steps,
    step_total,
    sum_needed,
    sum_rows,
)
from epimine.search.serial.state import AUTOMATA, MIXER, MOST_LANES, SLACK, Goal, Row, Stack
from epimine.search.serial.steps import should_pause
from epimine.search.threshold import least_support

_WORK_PER_RECORD = 8


@inline
def _digest_of(states: Positions, begin: int, end: int) -> int:
    """Of a list, from its length and a few states. Its high bits are the best mixed."""
    mixed = (end - begin << 3) + (states[unsigned(end - AT_ONCE)] << 19)
    for offset in range(AT_ONCE):
        mixed += states[unsigned(begin + offset)] << 13 * offset
    return mixed * MIXER


@inline
def _was_met(met: Row, states: Positions, begin: int, end: int, digest: int) -> bool:
    if met.digest != digest or met.end - met.begin != end - begin:
        return False
    differences = 0
    for index in range(end - begin):
        differences |= states[unsigned(met.begin + index)] ^ states[unsigned(begin + index)]
    return not differences


@inline
def _copy_extensions(goal: Goal, stack: Stack, min_size: int, source: int, count: int) -> int:
    """Give the last of `count` records the extensions of an earlier one, and return the new count."""
    own_size = stack.records[unsigned(source)].size
    growth = stack.records[unsigned(count - 1)].size - own_size
    while stack.records[unsigned(source + 1)].size > own_size:
        source += 1
        original, copy = stack.records[unsigned(source)], stack.records[unsigned(count)]
        size = original.size + growth
        copy.support, copy.code, copy.size = original.support, original.code, size
        stack.answers[unsigned(count)] = size >= min_size
        count += (size <= goal.max_size) & (original.support >= least_support(goal, size))
    return count


@inline
def _search(goal: Goal, stack: Stack, min_size: int, first: int, is_weighted: bool) -> int:
    """Returns the last level that is not done, or one less than `first`. Of each it sets only the lanes and the list.

    Lists stay where they are once their levels are done, to be compared with later ones.
    """
    status, base, automata, states = stack.status[0], stack.levels[unsigned(first)], stack.automata, stack.ends
    deepest = (
        min(first + min(len(stack.steps) - base.step_top, len(automata.totals)) // MOST_LANES, len(stack.levels)) - 1
    )
    top, last_top = base.list_top, len(states) - (base.end - base.begin) - SLACK
    count, work, shares_from = status.records, status.work, status.shares_from
    status.visit += 1
    # Under a limit on size, a longer prefix's extensions may lack some that a shorter one needs.
    is_unlimited = min(goal.max_size, goal.floor_size) >= ANY_SIZE
    depth, begin, end, lanes, waiting = first, base.begin, base.end, base.lanes, base.lanes
    if not is_weighted:
        sum_rows(automata, states, begin, end, lanes, 0, min(least_support(goal, first + 1), MOST_SHORT), False)
    while depth < deepest and top < last_top and not should_pause(goal, count, work, shares_from):
        lane, size = trailing_zeros(waiting), depth + 1
        waiting &= waiting - 1
        least = least_support(goal, size + 1)
        totals, needed = (size - first) * MOST_LANES, sum_needed(base, least) if is_weighted else min(least, MOST_SHORT)
        support, is_leaf = (0, 0) if is_weighted else step_total(automata, totals - MOST_LANES, lane)
        stop = followers = 0
        if not is_leaf:
            stop, weight, followers = follow(
                automata, states, begin, end, lanes, lane, top, totals, needed, is_weighted
            )
            support = weight if is_weighted else support  # without weights, `follow` is then compiled without a count
        work += end - begin + _WORK_PER_RECORD
        record = stack.records[unsigned(count)]
        record.support, record.size = support, size
        record.code = stack.path[unsigned(depth)] = stack.steps[unsigned(base.type_table + lane)].code
        stack.answers[unsigned(count)] = size >= min_size
        count += support >= least_support(goal, size)
        followers *= (support >= least) & (size < goal.max_size)

        if followers & followers - 1:
            digest = _digest_of(states, top, stop)
            met = automata.met[unsigned(digest >> 48 & len(automata.met) - 1)]
            may_copy = met.visit == status.visit and (is_unlimited or stack.records[unsigned(met.record)].size <= size)
            if may_copy and _was_met(met, states, top, stop, digest):
                count, followers = _copy_extensions(goal, stack, min_size, met.record, count), 0
            else:
                met.visit, met.digest, met.begin, met.end, met.record = status.visit, digest, top, stop, count - 1
        if followers:
            level = stack.levels[unsigned(depth)]
            level.begin, level.end, level.lanes, level.waiting = begin, end, lanes, waiting
            depth, begin, end, top, lanes, waiting = size, top, stop, stop, followers, followers
        elif not waiting:
            depth -= 1
            while depth >= first and not stack.levels[unsigned(depth)].waiting:
                depth -= 1
            if depth < first:
                break
            level = stack.levels[unsigned(depth)]
            begin, end, lanes, waiting = level.begin, level.end, level.lanes, level.waiting
    if depth >= first:
        level = stack.levels[unsigned(depth)]
        level.begin, level.end, level.lanes, level.waiting = begin, end, lanes, waiting
    stack.methods[AUTOMATA] += count - status.records
    status.records, status.work = count, work
    return depth


@inline
def _complete_level(stack: Stack, depth: int, first: int) -> None:
    """Make a level as `descend` would have, with a step for each waiting lane."""
    level = stack.levels[unsigned(depth)]
    begin, length, lanes, waiting = level.begin, level.end - level.begin, level.lanes, level.waiting
    if depth > first:
        stack.levels[unsigned(depth)] = stack.levels[unsigned(depth - 1)]
        # Lists only move down, so none overwrites a later one.
        level.begin, level.end, level.list_top = level.list_top, level.list_top + length, level.list_top + length
        for index in range(length):
            stack.ends[unsigned(level.begin + index)] = stack.ends[unsigned(begin + index)]
    level.lanes = lanes
    give_automata_steps(stack, level, waiting)


@helper
def record_extensions(goal: Goal, stack: Stack, min_size: int, first: int, is_weighted: bool) -> int:
    """Of the level `first`, which has lanes and no steps yet. Returns the depth from which `descend` goes on.

    It stops when the search should pause, or where an array may be too short. There must be room for twice `enough`
    records, since a copy is not cut short.
    """
    # Each of the two is compiled for its own value, and tests it nowhere.
    depth = _search(goal, stack, min_size, first, True) if is_weighted else _search(goal, stack, min_size, first, False)
    for index in range(first, depth + 1):
        _complete_level(stack, index, first)
    return depth
