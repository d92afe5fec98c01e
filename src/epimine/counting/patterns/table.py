"""Patterns as the plain arrays that kernels read, in the ticks and type codes of one log."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.scope import Scope
from epimine.episodes import Episode, Shape
from epimine.runtime.arrays import Ints, Longs

ENDLESS = 2**64 - 1

# A link, and the step that follows it, if any. Lengths are inclusive.
LINK = np.dtype(
    [
        ("least", "u8"),  # at either end, how far past the step the log must reach
        ("most", "u8"),  # at either end, how far the absence reaches
        ("first_type", "i4"),  # the step's types are types[first_type:stop_type]
        ("stop_type", "i4"),
        ("first_absence", "i4"),
        ("stop_absence", "i4"),
        ("needs_all", "?"),  # the step is simultaneous types, and not alternatives
        ("all_absent", "?"),
    ],
    align=True,
)
# A forbidden event does not block in the tick of a step that names its type.
ABSENCE = np.dtype([("type", "i4"), ("is_named_before", "?"), ("is_named_after", "?")], align=True)


class PatternTable(NamedTuple):
    link_starts: Longs  # pattern p has links[link_starts[p]:link_starts[p + 1]], one more than it has steps
    links: NDArray[np.void]
    types: Ints
    absences: NDArray[np.void]
    first_time: int  # of the whole log
    last_time: int


def table_of(patterns: Sequence[Episode], type_codes: Mapping[str, int], scope: Scope) -> PatternTable:
    """A type that the log lacks gets the timeline's spare code, which has no events."""
    starts, links = [0], []
    types: list[int] = []
    absences: list[tuple[int, bool, bool]] = []
    spare = len(type_codes)
    for pattern in patterns:
        steps = [*pattern.steps, None]
        before: tuple[str, ...] = ()
        for link, (least, most), step in zip(pattern.all_links, scope.limits(pattern), steps, strict=True):
            after = () if step is None else step.types
            if link.has_absence and most is not None and not ((before and after) or scope.groups_are_finished):
                least = most
            first_type, first_absence = len(types), len(absences)
            types += [type_codes.get(name, spare) for name in after]
            absences += [(type_codes.get(name, spare), name in before, name in after) for name in sorted(link.absent)]
            lengths = min(least, ENDLESS), ENDLESS if most is None else min(most, ENDLESS)
            needs_all = step is not None and step.shape is Shape.SIMULTANEOUS
            links.append((*lengths, first_type, len(types), first_absence, len(absences), needs_all, link.all_absent))
            before = after
        starts.append(len(links))
    arrays = np.array(starts), np.array(links, LINK), np.array(types, np.int32), np.array(absences, ABSENCE)
    return PatternTable(*arrays, *(scope.span or (0, 0)))
