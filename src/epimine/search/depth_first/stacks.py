"""The stacks of a depth-first search: growing them, tidying them, and splitting them between threads."""

import numpy as np

from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Ints, Longs, grown
from epimine.runtime.memory import require_memory
from epimine.search.depth_first.frames import (
    ARENA_TOP,
    ARENA_WANTED,
    BASE_BEGIN,
    FRAMES,
    LIST_BEGIN,
    NEXT_BEGIN,
    RECORD_FIELDS,
    SIZE,
    TIDY_ABOVE,
    Stack,
)
from epimine.search.depth_first.planes import BLOCK_WORDS, whole_blocks

_NOT_WORTH_TIDYING = 2**20


def first_stack(frames: Longs, arena: Longs, line: Timeline, records: int) -> Stack:
    types = len(line.type_starts) - 1
    return _new_stack(
        frames.copy(),
        np.pad(arena, (0, BLOCK_WORDS)),
        np.zeros(64, np.int32),
        records + types,
        types,
        len(line.times) + types + 1,
    )


def _new_stack(frames: Longs, source: Longs, path: Ints, records: int, types: int, scratch: int) -> Stack:
    """A stack with its own copy of what the frames refer to. Most of its long arrays stay untouched, and so free."""
    arena = _new_arena(frames[:, ARENA_TOP].max(initial=0) + 4 * scratch)
    used = _pack(frames, source, arena)
    return Stack(
        state=np.array([len(frames), 0, 0, used + _NOT_WORTH_TIDYING]),
        frames=frames,
        arena=arena,
        path=path,
        records=np.empty((records, RECORD_FIELDS), np.int64),
        steps=np.empty((types, 4), np.int64),
        tallies=np.zeros((types, 3), np.int64),
        present=np.empty(types + 1, np.int32),
        hits=np.empty(scratch, np.int64),
        times=np.empty(512, np.int32),
        plane_rows=np.zeros(types, np.int32),
    )


def _new_arena(length: int) -> Longs:
    arena = np.empty(length + BLOCK_WORDS, np.int64)
    return arena[-arena.ctypes.data // 8 % BLOCK_WORDS :]  # so that no block of planes straddles cache lines


def resumable(stack: Stack) -> Stack:
    """A paused stack, with whatever made it pause mended."""
    frames = stack.frames[: stack.state[FRAMES]]
    if len(frames) and frames[-1, ARENA_TOP] > stack.state[TIDY_ABOVE]:
        used = _pack(frames, stack.arena, stack.arena)
        stack.state[TIDY_ABOVE] = used + used // 4 + _NOT_WORTH_TIDYING
    return _with_room(stack, len(frames) + len(stack.steps), stack.state[ARENA_WANTED])


def split_off(stack: Stack) -> Stack:
    """A new stack of every other frame of this one."""
    frames = stack.frames[: stack.state[FRAMES]]
    taken, left = frames[1::2].copy(), frames[::2].copy()
    frames[: len(left)] = left
    stack.state[FRAMES] = len(left)
    return _new_stack(taken, stack.arena, stack.path.copy(), len(stack.records), len(stack.steps), len(stack.hits))


def _pack(frames: Longs, source: Longs, target: Longs) -> int:
    """Move the spans that frames refer to, in order and by whole blocks, to the front of `target`."""
    columns = np.array([LIST_BEGIN, NEXT_BEGIN, BASE_BEGIN])
    rows, kinds = np.nonzero(frames[:, columns + 1] > 0)
    columns = columns[kinds]
    order = np.argsort(frames[rows, columns])
    rows, columns = rows[order], columns[order]
    # Block 0 stays where it is, and spans that share a block move as one stretch.
    lows = np.append(0, frames[rows, columns] & -BLOCK_WORDS)
    highs = np.maximum.accumulate(np.append(BLOCK_WORDS, whole_blocks(frames[rows, columns + 1])))
    gaps = np.append(0, np.maximum(lows[1:] - highs[:-1], 0))
    shifts, firsts = np.cumsum(gaps), np.flatnonzero(gaps)
    for first, last in zip([0, *firsts], [*(firsts - 1), -1], strict=True):
        if shifts[first] or target is not source:
            target[lows[first] - shifts[first] : highs[last] - shifts[first]] = source[lows[first] : highs[last]]
    frames[rows, columns] -= shifts[1:]
    frames[rows, columns + 1] -= shifts[1:]
    ends = frames[:, [LIST_BEGIN + 1, NEXT_BEGIN + 1, BASE_BEGIN + 1]].max(axis=1, initial=1)
    frames[:, ARENA_TOP] = np.maximum.accumulate(ends)
    return int(highs[-1] - shifts[-1])


def _with_room(stack: Stack, frames: int, arena: int) -> Stack:
    waiting = stack.state[FRAMES]
    if frames > len(stack.frames):
        stack = stack._replace(frames=grown(stack.frames, 2 * frames + 1024, waiting))
    if arena > len(stack.arena):
        used = stack.frames[waiting - 1, ARENA_TOP] if waiting else 0
        require_memory(2 * int(used) * stack.arena.itemsize)
        larger = _new_arena(2 * arena)
        larger[:used] = stack.arena[:used]
        stack = stack._replace(arena=larger)
    if waiting and stack.frames[waiting - 1, SIZE] > len(stack.path):
        stack = stack._replace(path=grown(stack.path, 2 * len(stack.path), len(stack.path)))
    return stack
