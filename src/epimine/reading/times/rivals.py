"""Readings of a whole column, such as day first and month first, between which its values decide."""

from collections.abc import Callable

import numpy as np

from epimine.reading.times.instants import UNKNOWN_ZONE, ColumnError, Instants
from epimine.reading.times.settled import READINGS


class UndecidedError(ColumnError):
    """Values have several readings, between which later rows may decide."""


class Rivals:
    """The readings that the values have not yet ruled out. One that the user gives overrides what was settled."""

    def __init__(self, names: tuple[str, ...], left: tuple[str, ...], given: str | None, option: str) -> None:
        self._all, self._option = (given,) if given else names, option
        self.left = (given,) if given else left

    def settle(self, reading: Callable[[str], Instants]) -> Instants:
        """The times under the only reading that fits every value so far, or under several that agree."""
        results = {name: reading(name) for name in self._all}
        fits = {name: (times.flaws == 0) | (times.flaws >= UNKNOWN_ZONE) for name, times in results.items()}
        readable = np.logical_or.reduce(list(fits.values()))
        left = tuple(name for name in self.left if (fits[name] == readable).all())
        if not left:
            name = max(self.left, key=lambda name: np.argmax(fits[name] != readable))
            raise ColumnError(
                int(np.argmax(fits[name] != readable)),
                f"cannot be read {READINGS[name]}, as earlier times must be. Mend it, or give {self._option}.",
            )
        self.left = left
        for rival in left[1:]:
            if (differ := readable & ~results[left[0]].same_as(results[rival])).any():
                raise UndecidedError(
                    int(np.argmax(differ)),
                    f"can be read {' or '.join(READINGS[name] for name in left)}, and no other time tells which. "
                    f"Give {self._option} {' or '.join(left)}.",
                )
        return results[left[0]]
