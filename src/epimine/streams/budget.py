"""The memory that a stream counter may take."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from epimine.errors import EpimineError
from epimine.runtime.memory import OutOfMemory, free_memory
from epimine.runtime.sizes import describe_size, parse_size
from epimine.streams.plan import Plan

LEAST_MEMORY = 10**6
_ASSUMED_FREE = 64 * 2**20


def memory_option(memory: str | int | None) -> int | None:
    if memory is None:
        return None
    if (size := parse_size(memory, "--memory")) < LEAST_MEMORY:
        mend = " A bare number counts bytes: add a unit." if str(memory).strip().isdigit() else ""
        raise EpimineError(
            f"--memory {memory} is too little. The least allowed is {describe_size(LEAST_MEMORY)}.{mend}"
        )
    return size


class MemoryBudget:
    """The bytes that the parts of one counter hold, against `--memory` or else half of what is free."""

    def __init__(self, plan: Plan, memory: int | None) -> None:
        self._plan, self.given = plan, memory
        self._held: dict[str, int] = {}
        self._is_checked = True

    @cached_property
    def _limit(self) -> int:
        return self.given or max(free_memory() // 2, _ASSUMED_FREE)

    def room(self, part: str, wanted: float = math.inf) -> int:
        """As much of `wanted` as `part` may hold in all."""
        others = sum(self._held.values()) - self._held.get(part, 0)
        if not self.given and others + wanted <= _ASSUMED_FREE:
            return int(wanted)
        return int(min(wanted, self._limit - others))

    def allows(self, part: str, size: int) -> bool:
        return not self._is_checked or size <= self._held.get(part, 0) or self.room(part, size) >= size

    def hold(self, part: str, size: int) -> None:
        if not self.allows(part, size):
            raise self.exceeded(part)
        self._held[part] = size

    @contextmanager
    def unchecked(self) -> Iterator[None]:
        """For going back to a state that has fitted before."""
        was_checked, self._is_checked = self._is_checked, False
        try:
            yield
        finally:
            self._is_checked = was_checked

    @contextmanager
    def restored_on_error(self) -> Iterator[None]:
        held = dict(self._held)
        try:
            yield
        except OutOfMemory:
            self._held = held
            raise

    def exceeded(self, part: str = "table") -> OutOfMemory:
        by_groups = part == "groups" or 2 * self._held.get("groups", 0) > self._limit
        mends = ["raise --memory", *(self._mends_for_groups() if by_groups else self._mends_for_sequences())]
        return OutOfMemory(
            f"The counter would outgrow its limit of {describe_size(self._limit)}. "
            f"To go on, {', '.join(mends[:-1])} or {mends[-1]}."
        )

    def _mends_for_groups(self) -> list[str]:
        in_time = self._plan.last or self._plan.max_gap
        if in_time and in_time.timed:
            return [f"lower {'--last' if self._plan.last else '--max-gap'}"]
        return [f"give {'--last' if self._plan.last else '--max-gap'} as a duration, so that quiet groups are let go"]

    def _mends_for_sequences(self) -> list[str]:
        plan = self._plan
        mends = [] if plan.episodes else ["lower --max-size"]
        mends.append("lower --max-gap" if plan.max_gap else "set --max-gap")
        if plan.last:
            mends.append("lower --last")
        if not plan.episodes and not plan.approximate_in:
            mends.append("name the sequences with --episode")
            if plan.max_gap:
                mends.append("accept bounds with --top K --approximate --memory M")
        return mends
