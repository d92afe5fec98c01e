"""Numbers for the names of types and groups, given as they first arrive."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.machines.layout import NONE

_WORTH_MERGING = 256  # below this many names, a look-up of each is quicker than finding the distinct ones


class Names:
    """Numbers from 0, in order of arrival."""

    def __init__(self, names: Iterable[str | None] = ()) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.numbers)

    def number(self, names: pl.Series) -> NDArray[np.int32]:
        """The number of each name; new names are added."""
        numbers = self.numbers
        distinct = names if len(names) < _WORTH_MERGING else names.unique(maintain_order=True)
        found = np.array([numbers.setdefault(name, len(numbers)) for name in distinct.to_list()], np.int32)
        if len(distinct) == len(names):
            return found
        return names.replace_strict(distinct, pl.Series(found)).to_numpy(writable=True)

    def find(self, names: pl.Series) -> NDArray[np.int32]:
        """The number of each name, or NONE for one that is not known."""
        if len(names) < _WORTH_MERGING:
            return np.array([self.numbers.get(name, NONE) for name in names.to_list()], np.int32)
        return names.replace_strict(self.numbers, default=NONE, return_dtype=pl.Int32).to_numpy(writable=True)
