"""Stream counting by its definition: every increasing tuple of indexes. It imports nothing from the package."""

import math
from collections import Counter, defaultdict


def _seconds(limit):
    """A limit is a number of items, or text such as '3s'."""
    return int(limit[:-1]) if isinstance(limit, str) else None


def in_scope(events, last):
    """The (type, time) pairs of each group, from events that are (type, time, group)."""
    groups = defaultdict(list)
    for name, time, group in events:
        if _seconds(last) is None or time > events[-1][1] - _seconds(last):
            groups[group].append((name, time))
    return [items[-last:] if isinstance(last, int) else items for items in groups.values()]


def supports(events, max_size, max_gap=None, last=None):
    """The support of each tuple of types that occurs."""
    found = Counter()

    def extend(items, sequence, index):
        found[sequence] += 1
        for later in range(index + 1, len(items)) if len(sequence) < max_size else ():
            if isinstance(max_gap, int) and later - index > max_gap:
                break
            if isinstance(max_gap, str) and items[later][1] - items[index][1] > _seconds(max_gap):
                break
            extend(items, (*sequence, items[later][0]), later)

    for items in in_scope(events, last):
        for index, (name, _) in enumerate(items):
            extend(items, (name,), index)
    return found


def rows(events, max_size, max_gap=None, last=None, only=None):
    """The result table, for types that need no quotes."""
    lengths = [len(items) for items in in_scope(events, last)]
    table = [
        (" -> ".join(types), len(types), support, support / sum(math.perm(n, len(types)) for n in lengths))
        for types, support in supports(events, max_size, max_gap, last).items()
        if only is None or " -> ".join(types) in only
    ]
    return sorted(table, key=lambda row: (-row[2], row[1], row[0]))


def support_of(items, sequence, max_gap=None):
    """One sequence's support in a long stream of one group, by the recurrence, in Python's integers."""
    ending = [int(item == sequence[0]) for item in items]
    for step in sequence[1:]:
        sums = [0]
        for count in ending:
            sums.append(sums[-1] + count)
        ending = [
            sums[index] - sums[max(index - (max_gap or index), 0)] if item == step else 0
            for index, item in enumerate(items)
        ]
    return sum(ending)
