"""Choosing between planes, automata and neither. Both take time to build, which only many extensions repay."""

from math import sqrt

from epimine.counting.measures import WINDOWS_CODE
from epimine.runtime.arrays import unsigned
from epimine.runtime.jit import inline
from epimine.search.serial.bases import build_base
from epimine.search.serial.planes import BY_DIGITS, BY_TICKS, STARTS, UNWEIGHTED
from epimine.search.serial.shapes import (
    MOST_PLANES,
    Survey,
    find_shapes,
    find_tick_shapes,
    planes_needed,
    runs_in,
    suits_ticks,
)
from epimine.search.serial.state import (
    HITS,
    MOST_LANES,
    PACKED_ROWS,
    ROWS,
    Goal,
    Projection,
    Row,
    Scratch,
    Setting,
    Stack,
)
from epimine.search.serial.steps import clear_slots, has_many_extensions, set_slots
from epimine.search.serial.transitions import build_automata, is_worth_automata
from epimine.search.threshold import least_support

_FEW_TYPES = 8
_FEWEST_STARTS = 200
# How many extensions are worth a base, and how many more for each type. Each run of weights costs as much again.
_WORTH_A_BASE, _WORTH_A_TYPE = 20, 4
_ALIKE = 0.8  # of a support
_LONG_LIST = 4096  # whose rows leave the cache, and which gets no automata
_LONG_REMAINDER = 40  # planes; few of those are equal
_SHORTEST_REMAINDER = 3  # one of n events is in at most 2**n lists, and a base costs as much as eight
_SAMPLED, _WORTH_SAMPLING = 2**10, 2**15  # starts
# Work, in planes of one type and one block. An occurrence is in a short list or a long one, then with weights.
_PLANES_PER_OCCURRENCE = (2.5, 5.0, 3.0, 20.0)
_PLANES_PER_EXTENSION = 120  # that automata save on each
_PLANES_PER_WEIGHTED_PLANE, _PLANES_PER_RUN, _PLANES_PER_CAPPED_BLOCK = 3, 8, 2


@inline
def _planes_are_quicker(survey: Survey, starts: int, steps: int, runs: int, shrinking: float) -> bool:
    """Than lists, halfway down to the threshold, where those have shrunk by so much and planes have not."""
    cost, blocks = planes_needed(survey), (starts + STARTS - 1) // STARTS
    weighted = survey.weighted_total // STARTS + min(survey.most, survey.many_weighted)
    if survey.weighting == BY_TICKS:
        cost += weighted + _PLANES_PER_CAPPED_BLOCK * blocks
    elif survey.weighting == BY_DIGITS:
        cost += runs * (_PLANES_PER_WEIGHTED_PLANE * weighted + _PLANES_PER_RUN * blocks)
    rate = _PLANES_PER_OCCURRENCE[2 * (survey.weighting != UNWEIGHTED) + (starts > _LONG_LIST)]
    suits_them = survey.mean >= _SHORTEST_REMAINDER and survey.most <= MOST_PLANES
    return suits_them and steps * cost + _PLANES_PER_EXTENSION < rate * starts * shrinking


@inline
def _try_planes(
    setting: Setting,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    support: int,
    least: int,
    steps_left: int,
    known: int,
) -> None:
    """For a level that has steps, from rows or hits, and is `known` to have about so many extensions."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps, window, is_weighted = stack.steps[level.next_step : level.last_step], setting.window, len(log.clock) > 0
    by_ticks = setting.allows_ticks and suits_ticks(log, starts, ends, window)
    runs = runs_in(window, window) if is_weighted and not by_ticks else 1
    many = (_WORTH_A_BASE + _WORTH_A_TYPE * len(steps)) * runs / (2 if is_weighted and len(starts) > _LONG_LIST else 1)
    whole = len(starts) if level.method == HITS else support / (1 << setting.coarseness)
    if known < many and not has_many_extensions(steps, whole, support, least, steps_left, many):
        return
    stride = len(starts) // _SAMPLED if len(starts) > _WORTH_SAMPLING and not by_ticks else 1
    while stride:
        if by_ticks:
            survey = find_tick_shapes(log, starts, ends, window, scratch.offsets)
        else:
            survey = find_shapes(log, starts, ends, level.method == PACKED_ROWS, window, scratch.offsets, stride)
        if not _planes_are_quicker(survey, len(starts), len(steps), runs, sqrt(least / support)):
            return
        stride = 1 if stride > 1 else 0
    tries_merging = len(steps) <= _FEW_TYPES and survey.mean <= _LONG_REMAINDER and len(starts) > STARTS
    set_slots(level, steps, scratch.slots)
    build_base(window, log, stack, scratch, level, survey, support, steps_left, tries_merging)
    clear_slots(level, steps, scratch.slots)


@inline
def _extensions_of_sibling(stack: Stack, prefix: Row, level: Row, support: int) -> int:
    """How many prefixes were extended in planes after the step before, if that had about as much support. Else 0.

    The shares that steps keep say too little where much of a support is soon lost, and the rest comes from storms.
    """
    in_planes, is_alike = stack.status[0].in_planes, support >= _ALIKE * prefix.earlier_support
    extensions = (in_planes - prefix.earlier_in_planes) * is_alike
    prefix.earlier_support, prefix.earlier_in_planes, level.earlier_in_planes = support, in_planes, in_planes
    return extensions


@inline
def speed_up(
    setting: Setting,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    support: int,
    goal: Goal,
    size: int,
    needs_automata: bool,
) -> None:
    """Give a level that has steps planes or automata, if either promises to be quicker than its rows or hits."""
    steps, is_weighted = level.last_step - level.next_step, setting.measure == WINDOWS_CODE
    least, steps_left = least_support(goal, size + 1), goal.max_size - size
    known = _extensions_of_sibling(stack, stack.levels[unsigned(size - 1)], level, support)
    # Among few types, a single one has far more minimal occurrences than its extensions.
    will_shrink = is_weighted and size == 1 and steps <= _FEW_TYPES
    if setting.adds_starts and 1 < steps <= MOST_LANES and not (will_shrink or needs_automata):
        # Without weights, a list with rows stays unpacked only if a remainder is too long for planes.
        suits_planes = level.method in (HITS, PACKED_ROWS) or (level.method == ROWS and is_weighted)
        if suits_planes and level.end - level.begin >= _FEWEST_STARTS:
            _try_planes(setting, log, stack, scratch, level, support, least, steps_left, known)
        if level.method in (ROWS, PACKED_ROWS):
            needs_automata = is_worth_automata(setting, log, stack, level, support, least, steps_left)
    if needs_automata:
        build_automata(setting.window, log, stack, scratch.slots, level, support)
