"""`--per-group`: each group has types of its own, named after it.

No sequence crosses groups, so a table then counts each group's sequences apart, whatever the other options.
"""

from collections.abc import Iterable

import numpy as np

from epimine.log.names import Names
from epimine.reading.formats.dna_kernels import BLANK
from epimine.reading.table import Namer
from epimine.runtime.arrays import Ints
from epimine.streams.items import marked

GROUP_END = "\ufdd1"  # between a group's name and a type's; Unicode keeps it out of real text
SERIAL_END = "\0"  # after the numbers that keep records of one name apart


def group_prefix(name: str) -> str:
    return name[: name.rfind(GROUP_END) + 1]


def plain_type(name: str) -> str:
    return name.rpartition(GROUP_END)[2]


def types_in_groups(types: Ints, type_names: list[str], groups: Ints, group_names: list[str], names: Names) -> Ints:
    """The code in `names` of each item's type in its group."""
    events = np.flatnonzero(types != BLANK)
    first = int(groups.min())
    pairs = (groups[events] - first).astype(np.int64) * len(type_names) + types[events]
    if (span := int(pairs.max(initial=0)) + 1) <= 4 * len(pairs):  # then marking them is quicker than sorting
        is_present = marked(pairs, span)
        distinct, places = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[pairs]
    else:
        distinct, places = np.unique(pairs, return_inverse=True)
    split = (divmod(pair, len(type_names)) for pair in distinct.tolist())
    codes = np.full(len(types), BLANK, np.int32)
    own_names = [group_names[first + group] + GROUP_END + type_names[kind] for group, kind in split]
    codes[events] = names.encode(own_names)[places]
    return codes


def shown_groups(types: Iterable[str]) -> dict[str, str]:
    """The name that users see for each group, by its prefix in the names of these types."""
    unique = Namer()
    prefixes = dict.fromkeys(map(group_prefix, types))
    return {prefix: unique(prefix[:-1].rpartition(SERIAL_END)[2]) for prefix in prefixes}
