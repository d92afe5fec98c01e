"""Where in the input a reader finds an event."""

import os
from itertools import groupby

from epimine.log.eventlog import Origin
from epimine.runtime.arrays import Longs


class Places:
    """Lines of the input, or rows where its format has no lines. A file is named if there are several."""

    def __init__(self, origin: Origin) -> None:
        self._places, self._has_several = origin.places, len(origin.sources) > 1
        self._names_differ = len(set(map(os.path.basename, origin.sources))) == len(origin.sources)

    def of(self, rows: Longs) -> str:
        """Such as "a.csv lines 3, 9; b.csv line 2"."""
        runs = groupby(self._found(rows), lambda place: place[:2])
        return "; ".join(self._worded(file, noun, [number for *_, number in run]) for (file, noun), run in runs)

    def of_each(self, rows: Longs) -> list[str]:
        return [self._worded(file, noun, [number]) for file, noun, number in self._found(rows)]

    def _found(self, rows: Longs) -> list[tuple[str, str, int]]:
        places = zip(rows.tolist(), self._places.of(rows).iter_rows(), strict=True)
        return [(file, "row", row) if line is None else (file, "line", line) for row, (file, line) in places]

    def _worded(self, file: str, noun: str, numbers: list[int]) -> str:
        listed = f"{noun}{'s' if len(numbers) > 1 else ''}\u00a0{', '.join(map(str, numbers))}"
        if not self._has_several:
            return listed
        name = os.path.basename(file) if self._names_differ else file
        return f"{name} {listed}" if noun == "line" else f"{name} ({listed} of all files)"
