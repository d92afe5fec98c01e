"""Making a base for planes: turning a list into parts, sorting them, and laying out their blocks."""

from epimine.runtime.arrays import unsigned
from epimine.runtime.jit import inline
from epimine.search.serial.filling import WORD_BITS, write_sequences, write_ticks, write_types, write_weights
from epimine.search.serial.merging import EMPTY_KEY, ENTRY_WORDS, find_merged_shapes, merge
from epimine.search.serial.planes import (
    BEGIN,
    BY_DIGITS,
    BY_TICKS,
    DIGITS,
    END,
    MERGED,
    STARTS,
    WEIGHTED,
    WEIGHTS,
    WEIGHTS_END,
    WORDS,
    header_of,
)
from epimine.search.serial.rows import ROOM_BITS
from epimine.search.serial.shapes import KEYS, Parts, Survey, planes_needed, runs_in, sizes_of, sort_parts, split_heavy
from epimine.search.serial.state import PACKED_ROWS, PLANES, Projection, Row, Scratch, Stack, Words
from epimine.search.serial.steps import take_steps_as_lanes

_ALL_STARTS = unsigned(2**64 - 1)
_WORTH_A_SORT = 6  # planes that it saves a block
_ENTRIES_PER_START, _ENTRIES_PER_WEIGHTED_START = 0.6, 1.5  # with more, merged parts are no quicker
_HEAVY = 16  # times the mean weight
_FIRST_STATES = 6  # that must fit with a base; a deeper search gets more words


@inline
def _lay_out(parts: Parts, level: Row, words: Words) -> int:
    """Write the headers and set the length of a row. Returns where the weights end."""
    row, weights = 0, header_of(level, level.blocks)
    for block in range(level.blocks):
        planes = weighted = runs = 0
        for part in parts.order[block * STARTS : (block + 1) * STARTS]:
            own_planes, own_weighted, own_runs = sizes_of(parts.shapes[part])
            planes, weighted, runs = max(planes, own_planes), max(weighted, own_weighted), max(runs, own_runs)
        header = words[header_of(level, block) :]
        header[BEGIN], header[WEIGHTS] = row, weights
        row += (planes + 1) * WORDS
        weights += weighted * (1 if level.weighting == BY_TICKS else runs * DIGITS) * WORDS
        header[END], header[WEIGHTED], header[WEIGHTS_END] = row, row - weighted * WORDS, weights
    level.row_words = row
    return weights


@inline
def _words_for_entries(stack: Stack, scratch: Scratch, level: Row, survey: Survey) -> int:
    rate = _ENTRIES_PER_WEIGHTED_START if survey.weighting == BY_DIGITS else _ENTRIES_PER_START
    spare = (len(stack.words) - level.plane_top) // (4 * ENTRY_WORDS)
    return ENTRY_WORDS * min(int(rate * (level.end - level.begin)), spare, len(scratch.offsets), EMPTY_KEY - 1)


@inline
def build_base(
    window: int,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    survey: Survey,
    support: int,
    steps_left: int,
    tries_merging: bool,
) -> None:
    """Give a level a base and a state, if they fit. `slots` must have its lanes, and `offsets` its shapes.

    The entries of merged parts take the last of the words until the base is written.
    """
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    words, shapes, lanes = stack.words, scratch.offsets, level.last_step - level.next_step
    entries = words[len(words) - _words_for_entries(stack, scratch, level, survey) :]
    merged = merge(window, log, stack, scratch, level, entries) if tries_merging else 0
    room, count, heavy_runs = len(words) - max(KEYS, survey.most * WORD_BITS), len(starts), 0
    if merged:
        count = find_merged_shapes(entries, merged, support, scratch, shapes)
        room, heavy_runs = room - len(entries), runs_in(_HEAVY * min(support // count, 2**58), 2**62)
    elif survey.weighting == BY_DIGITS:
        count = split_heavy(window, log, starts, ends, survey.many_weighted, shapes, scratch.owners)
        heavy_runs = runs_in(window, window)
    parts = Parts(0 if merged else len(starts), shapes[:count], scratch.owners, scratch.weights[:count])
    level.weighting = MERGED if merged else survey.weighting
    level.base, level.blocks = level.plane_top, (count + STARTS - 1) // STARTS
    states = min(1 + min(survey.most, steps_left), _FIRST_STATES)
    if header_of(level, level.blocks) + (0 if merged else lanes + states) * planes_needed(survey) * WORDS > room:
        return

    if level.blocks > 1 and (heavy_runs or survey.most - survey.mean >= _WORTH_A_SORT):
        sort_parts(parts, survey.mean, heavy_runs, words[level.base :])
    else:
        for index in range(count):
            parts.order[index] = index
    weights_end = _lay_out(parts, level, words)
    level.type_rows = weights_end + lanes * level.row_words
    state_words = level.row_words + (lanes * level.blocks + WORDS - 1 & -WORDS)
    if level.type_rows + states * state_words > room:
        return

    level.state, level.plane_top, level.first_plane = level.type_rows, level.type_rows + state_words, 1
    words[header_of(level, level.blocks) if level.weighting == BY_TICKS else weights_end : level.state] = 0
    if merged:
        write_sequences(log, entries, lanes, parts, level, words)
    elif level.weighting == BY_TICKS:
        write_ticks(log, ends, parts, scratch.slots, level, words)
    else:
        write_types(log, ends, ROOM_BITS * (level.method == PACKED_ROWS), parts, scratch.slots, level, words)
        if level.weighting == BY_DIGITS:
            write_weights(log, starts, ends, parts, window, level, words)
    words[level.state : level.plane_top] = _ALL_STARTS
    take_steps_as_lanes(level, PLANES)
