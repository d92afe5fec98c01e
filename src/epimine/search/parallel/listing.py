"""Writing sets out, each as its labels in rising order.

A type that is in all of a set's baskets is *implied*: it may join the set and all its extensions, and changes no
support. So a set is listed with every choice among its implied types and the types of its table, with no counting.
"""

from epimine.runtime.arrays import unsigned
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_shorts, greater, lesser, load, shifted_in, store
from epimine.search.parallel.state import Labels, Record, SetGoal, Sets, SetStack
from epimine.search.threshold import least_support

BLOCK = 16  # members are moved a vector at a time
NO_MEMBER = 2**16 - 1  # fills the rest of a set's block, or the next if there is no rest
_STEPS_PER_CALL = 2**22


@inline
def clear(sets: Labels, target: int) -> None:
    store(sets, target, all_shorts(NO_MEMBER))


@inline
def insert(sets: Labels, source: int, size: int, label: int, target: int) -> None:
    """Write the set of `size` members at `source`, and one more, at `target`. The two may be the same."""
    new, before, first = all_shorts(label), all_shorts(0), 0
    while first <= size:
        block = load(sets, source + first)
        store(sets, target + first, lesser(block, greater(shifted_in(before, block), new)))
        before, first = block, first + BLOCK
    if first == size + 1:
        clear(sets, target + first)


@inline
def has_room(found: Sets, rows: int, members: int, size: int) -> bool:
    return rows < len(found.supports) and members + size + BLOCK <= len(found.members)


@inline
def write_set(found: Sets, row: int, start: int, sets: Labels, source: int, size: int, support: int) -> None:
    found.supports[unsigned(row)], found.sizes[unsigned(row)], first = support, size, 0
    while first < size:
        store(found.members, start + first, load(sets, source + first))
        first += BLOCK


@helper
def list_choices(goal: SetGoal, stack: SetStack, status: Record, width: int, found: Sets) -> None:
    """Go on listing the set at the top of the path with its choices, until that is done or must pause.

    Choices are tried from the last, and each may be followed by those before it.
    """
    sets, picks, choices = stack.sets, stack.picks, stack.choices
    base_size, base = stack.levels[status.depth].size, status.depth
    height, choice, rows, members = status.height, status.next_choice, status.rows, status.members
    cell, steps = picks[height].cell, 0
    while choice >= 0 or height:
        if choice < 0:
            choice, height = picks[unsigned(height)].choice - 1, height - 1
            cell = picks[unsigned(height)].cell
            continue
        size, next_cell = base_size + height + 1, cell | choices[unsigned(choice)].bit
        support, steps = stack.cells[unsigned(next_cell)], steps + 1
        if support >= least_support(goal, size) and size + choice >= goal.min_size:
            if not has_room(found, rows, members, size) or base + height + 2 >= len(picks) or steps > _STEPS_PER_CALL:
                break
            source = (base + height) * width
            insert(sets, source, size - 1, choices[unsigned(choice)].label, source + width)
            if size >= goal.min_size:
                write_set(found, rows, members, sets, source + width, size, support)
                rows, members = rows + 1, members + size
            else:
                status.passed += 1
            if choice and size < goal.max_size:
                height, cell = height + 1, next_cell
                picks[unsigned(height)].choice, picks[unsigned(height)].cell = choice, cell
        choice -= 1
    status.height, status.next_choice, status.rows, status.members = height, choice, rows, members
    status.work += 8 * steps
