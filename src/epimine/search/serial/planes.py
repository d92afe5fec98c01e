"""Extending a prefix for 512 starts at a time, where remainders are short and types few.

Each start is one bit of a *block*, and each of the last positions of its remainder is one *plane*. A type's plane says
which starts have an instant with that type end there. A plane of a *state* says which have matched the prefix by then.
A step is a running OR of ANDs, and a support is a count of bits.

Under `windows` a start has a *weight* in each plane: the windows that it adds if it is first matched there. Weights
differ only in the last few planes, and a base keeps them in one of two ways.

- BY_DIGITS: those planes have, as one more plane for each binary digit, the XOR of their weight and the next. A start
  stays matched, so the XOR over its matched planes is its weight in the first.
- BY_TICKS: where most ticks have an event, a plane is a tick instead of a position. One window ends there, and the
  plane's *cap* says for which starts it counts. A support is then the number of bits in all capped planes.

MERGED starts (see `merging`) have one weight each under every measure, with a plane for each of its digits.

A *base* is what all extensions of one list share: a bound for each lane, a header for each block, the weights, and a
row of planes for each type, the last lane first. A state is one such row, and then each lane's support in each block.
"""

from typing import Any

from epimine.runtime.arrays import signed, unsigned
from epimine.runtime.intrinsics import count_ones, trailing_zeros
from epimine.runtime.jit import inline
from epimine.runtime.vectors import all_like, lane_sum, load_double, ones_by_lane, store
from epimine.search.serial.rows import LANES
from epimine.search.serial.state import MOST_LANES, PLANES, Row, Stack, Words
from epimine.search.serial.steps import give_steps

WORDS, STARTS = 8, 512  # in one plane of a block
DIGITS = 4  # of a weight, which are taken together as a *run*
# A header says where the block's planes begin and end in a row, where the weighted ones begin, and where its weights
# begin and end. The first plane is one that no event has.
BEGIN, END, WEIGHTED, WEIGHTS, WEIGHTS_END = range(5)
UNWEIGHTED, BY_TICKS, BY_DIGITS, MERGED = range(4)


@inline
def header_of(level: Row, block: int) -> int:
    return level.base + MOST_LANES + block * WORDS


@inline
def field(words: Words, header: int, name: int) -> int:
    return signed(words[unsigned(header + name)])


@inline
def end_of_next_state(level: Row) -> int:
    """It begins at the level's top, and is as long as the level's own."""
    return 2 * level.plane_top - level.state


@inline
def _row_of(level: Row, lane: int) -> int:
    return level.type_rows - (lane + 1) * level.row_words


@inline
def _step_state(base: Words, words: Words, level: Row, lane: int, first: int, end: int, target: int) -> None:
    """Write a block of a step's state, perhaps over the level's. Each step leaves one more plane empty, then unset."""
    state, steps = level.state, _row_of(level, lane)
    before = load_double(words, state + first - WORDS)
    matched = all_like(before, 0)
    while first < end:
        matched, before = matched | before & load_double(base, steps + first), load_double(words, state + first)
        store(words, target + first, matched)
        first += WORDS


@inline
def _count_ticks(base: Words, words: Words, state: int, steps: int, header: int, first: int, matched: Any) -> int:
    """Planes are counted in pairs. Once a start counts it goes on counting, so at most one pair has it singly."""
    end = field(base, header, END)
    caps = field(base, header, WEIGHTS_END) - end
    singles = pairs = all_like(matched, 0)
    if end - first & WORDS:
        matched = matched | load_double(words, state + first) & load_double(base, steps + first)
        singles, first = matched & load_double(base, caps + first), first + WORDS
    while first < end:
        matched = matched | load_double(words, state + first) & load_double(base, steps + first)
        both, first = matched & load_double(base, caps + first), first + WORDS
        matched = matched | load_double(words, state + first) & load_double(base, steps + first)
        singles, first = singles ^ both ^ matched & load_double(base, caps + first), first + WORDS
        pairs = pairs + ones_by_lane(both)
    return lane_sum(pairs + pairs + ones_by_lane(singles))


@inline
def _weigh_merged(base: Words, header: int, matched: Any) -> int:
    """A merged part has one weight, in whichever plane it is matched."""
    total = all_like(matched, 0)
    run, last_run = field(base, header, WEIGHTS), field(base, header, WEIGHTS_END)
    while run < last_run:
        eights = ones_by_lane(matched & load_double(base, run))
        fours = ones_by_lane(matched & load_double(base, run + WORDS))
        twos = ones_by_lane(matched & load_double(base, run + 2 * WORDS))
        ones = ones_by_lane(matched & load_double(base, run + 3 * WORDS))
        digits = (eights + eights + fours << all_like(total, 2)) + (twos + twos + ones)
        total, run = (total << all_like(total, DIGITS)) + digits, run + DIGITS * WORDS
    return lane_sum(total)


@inline
def _block_support(
    base: Words, words: Words, weighting: int, state: int, steps: int, header: int, first: int, weighted: int
) -> int:
    """Of the type whose row begins at `steps`, and whose first possible plane at the word `first` of that.

    `state` is one plane before the prefix's row, and `weighted` is where planes begin to differ in weight.
    """
    early = total = nothing = all_like(load_double(words, 0), 0)
    while first < weighted:
        early = early | load_double(words, state + first) & load_double(base, steps + first)
        first += WORDS
    if weighting == UNWEIGHTED:
        return lane_sum(ones_by_lane(early))
    if weighting == MERGED:
        return _weigh_merged(base, header, early)
    if weighting == BY_TICKS:
        return _count_ticks(base, words, state, steps, header, first, early)
    end = field(base, header, END)
    run, last_run = field(base, header, WEIGHTS), field(base, header, WEIGHTS_END)
    while run < last_run:
        matched, eights, fours, twos, ones = early, nothing, nothing, nothing, nothing
        for word in range(first, end, WORDS):
            matched = matched | load_double(words, state + word) & load_double(base, steps + word)
            digits = run + (word - weighted) * DIGITS
            eights = eights ^ matched & load_double(base, digits)
            fours = fours ^ matched & load_double(base, digits + WORDS)
            twos = twos ^ matched & load_double(base, digits + 2 * WORDS)
            ones = ones ^ matched & load_double(base, digits + 3 * WORDS)
        total = total + total + ones_by_lane(eights)
        total = total + total + ones_by_lane(fours)
        total = total + total + ones_by_lane(twos)
        total = total + total + ones_by_lane(ones)
        run += (end - weighted) * DIGITS
    return lane_sum(total)


@inline
def count_planes(stack: Stack, prefix: Row, own_lane: int, level: Row, own_support: int, least: int) -> None:
    """Give a level its steps, and its state unless it has just got a base.

    All types take a block while it is in the cache. A type's bound begins as the level's own support, and falls by what
    it loses in each block. So a type can drop out early, and once none is left the rest of the state is not needed.
    """
    base, words, lanes, blocks, bounds = stack.base, stack.words, level.lanes, level.blocks, level.base
    stack.status[0].work += count_ones(lanes) * level.row_words // WORDS
    stack.status[0].in_planes += 1
    is_new = prefix.method != PLANES
    own_supports, supports = prefix.state + level.row_words + own_lane * blocks, level.state + level.row_words
    for lane in range(0, MOST_LANES if lanes >> LANES else LANES, WORDS):
        store(words, bounds + lane, all_like(load_double(words, 0), 0 if is_new else own_support))
    # After each store, a field of the level would be read again.
    weighting, state, last_row, row_words = level.weighting, level.state - WORDS, _row_of(level, 0), level.row_words
    for block in range(blocks):
        header, own = header_of(level, block), 0
        first = field(base, header, BEGIN) + level.first_plane * WORDS
        if not is_new:
            own = signed(words[unsigned(own_supports + block)])
        if own:
            _step_state(base, words, prefix, own_lane, first - WORDS, field(base, header, END), level.state)
        waiting, weighted = lanes, field(base, header, END if weighting == MERGED else WEIGHTED)
        needed = least if not is_new or block == blocks - 1 else 0
        while waiting:
            lane = trailing_zeros(waiting)
            waiting &= waiting - 1
            steps, support = last_row - lane * row_words, 0
            if own or is_new:
                support = _block_support(base, words, weighting, state, steps, header, first, weighted)
            bound = signed(words[unsigned(bounds + lane)]) + support - own
            words[unsigned(bounds + lane)], words[unsigned(supports + lane * blocks + block)] = bound, support
            if bound < needed:  # without a branch, the next block would wait for this one's support
                lanes = level.lanes = lanes ^ 1 << lane
        if not lanes:
            break
    give_steps(stack, level, lanes)
    for step in stack.steps[level.next_step : level.last_step]:
        step.bound = step.end = words[unsigned(bounds + step.lane)]
