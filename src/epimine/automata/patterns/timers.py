"""What patterns wait for: the ends of ticks, and deadlines, which are kept in a binary heap."""

from typing import Any, NamedTuple

import numpy as np

from epimine.automata.layout import Records, elapsed
from epimine.runtime.arrays import Ints, signed
from epimine.runtime.jit import inline

FIRST_TICK, LAST_TICK = -(2**63), 2**63 - 1

# The match of a pattern's last step. Timers are in the order of these fields, so a sorted array is a heap.
TIMER = np.dtype([("due", "i8"), ("match", "i4"), ("root", "i4")], align=True)
# How many timers there are; and the groups open_groups[closed:opened] have events of the time `tick` waiting.
WAITING_COUNTS = np.dtype([("timers", "i8"), ("closed", "i8"), ("opened", "i8"), ("tick", "i8")], align=True)


class Waiting(NamedTuple):
    timers: Records
    open_groups: Ints
    counts: Records  # one row


@inline
def deadline_of(time: int, length: np.uint64) -> int:
    """The log never passes one that lies beyond 64 bits."""
    return signed(np.uint64(time) + min(length, elapsed(time, LAST_TICK)))


@inline
def _is_sooner(due: int, match: int, root: int, other: Any) -> bool:
    """Without a branch: which of two children is due first cannot be predicted."""
    order, other_order = signed(match) << 32 | root, signed(other["match"]) << 32 | other["root"]
    return (due < other["due"]) | ((due == other["due"]) & (order < other_order))


@inline
def add_timer(waiting: Waiting, due: Any, match: Any, root: Any) -> None:
    timers, place = waiting.timers, waiting.counts[0]["timers"]
    waiting.counts[0]["timers"] += 1
    while place and _is_sooner(due, match, root, timers[(place - 1) // 2]):
        timers[place] = timers[(place - 1) // 2]
        place = (place - 1) // 2
    timers[place]["due"], timers[place]["match"], timers[place]["root"] = due, match, root


@inline
def drop_first_timer(waiting: Waiting) -> None:
    waiting.counts[0]["timers"] -= 1
    timers, count, place = waiting.timers, waiting.counts[0]["timers"], 0
    last = timers[count]
    while 2 * place + 1 < count:
        child = 2 * place + 1
        if child + 1 < count:
            other = timers[child + 1]
            child += _is_sooner(other["due"], other["match"], other["root"], timers[child])
        if _is_sooner(last["due"], last["match"], last["root"], timers[child]):
            break
        timers[place] = timers[child]
        place = child
    timers[place] = last
