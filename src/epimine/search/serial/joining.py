"""Extending a prefix that occurs nearly everywhere. A sweep of its remainders would copy the log several times over.

Its list gives way to a *table* with the latest start that each position can follow. A step then looks up the events
of its own type, so each is quick, and a thread that is given some steps needs only the table.
"""

from epimine.runtime.arrays import Positions, unsigned
from epimine.runtime.jit import inline
from epimine.search.serial.lists import prefetch_if_long
from epimine.search.serial.state import JOINED, NOWHERE, Projection, Row, Setting, Stack, Types
from epimine.search.serial.sweep import first_position


@inline
def suits_a_table(setting: Setting, whole: Projection, stack: Stack, level: Row) -> bool:
    """Its list must be too long for a projection, and so a good part of the log. One start must serve each event."""
    fits = level.table_top + len(whole.reach) < len(stack.tables)
    is_long = level.end - level.begin > len(stack.own.codes)
    return is_long and fits and not setting.counts_starts


@inline
def tabulate(setting: Setting, types: Types, whole: Projection, stack: Stack, level: Row) -> None:
    """Give a level a table in place of its list, and a step for each type that may follow anything.

    The table has one more than each start, and 0 where there is none.
    """
    events, table = len(whole.reach), stack.tables[level.table_top :]
    for position in range(events + 1):
        table[position] = 0
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    for index in range(len(ends)):
        table[unsigned(first_position(setting, whole, ends[index]))] = index
    owner = unsigned(0)
    for position in range(unsigned(first_position(setting, whole, ends[0])), unsigned(events)):
        owner = max(owner, unsigned(table[position]))
        stop = whole.reach[starts[owner]]
        if setting.has_max_gap:
            stop = min(stop, whole.closes[ends[owner]])
        table[position] = (starts[owner] + 1) * (position < stop)
    level.method, level.list_top, level.table_top = JOINED, level.begin, level.table_top + events + 1
    level.next_step = level.step_top
    for index in range(len(types.followers)):
        stack.steps[level.step_top + index] = types.followers[index]
    level.last_step = level.step_top = level.step_top + len(types.followers)
    stack.status[0].work += events


@inline
def join(table: Positions, starts: Positions, lasts: Positions, keeps_repeats: bool) -> None:
    """Give each event its start. Those that have none become NOWHERE, as do repeats: those after a start's first."""
    previous = unsigned(0)
    for index in range(len(lasts)):
        prefetch_if_long(table, lasts, index)
        latest = unsigned(table[lasts[index]])
        starts[index] = latest - unsigned(1)
        lasts[index] |= NOWHERE * (latest <= previous)
        if not keeps_repeats:
            previous = max(previous, latest)
