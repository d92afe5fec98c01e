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


BLANK = None  # the type of an item that takes up a position and is no event
_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A", BLANK: BLANK}


def bases(records):
    """The events of (name, letters) pairs."""
    letters = ((letter, name) for name, text in records for letter in text.upper().replace("U", "T"))
    return [(letter if letter in "ACGT" else BLANK, 0, name) for letter, name in letters]


def counted(events, max_size, max_gap=None, last=None, per_group=False, both_strands=False):
    """For each group, or for None as all of them: the supports, and the lengths of the strands in scope."""
    found = {}
    groups = dict.fromkeys(group for _, _, group in events)
    for group in groups:
        own = [event for event in events if event[2] == group]
        own = own[-last:] if isinstance(last, int) else own
        own = [event for event in own if _seconds(last) is None or event[1] > events[-1][1] - _seconds(last)]
        other = [(_COMPLEMENTS[name], 0, group) for name, _, _ in reversed(own)] if both_strands else []
        counts, lengths = found.setdefault((group or "") if per_group else None, (Counter(), []))
        for strand in (own, other):
            counts.update({types: n for types, n in supports(strand, max_size, max_gap).items() if BLANK not in types})
            lengths.append(sum(name is not BLANK for name, _, _ in strand))
    return found


def _share(counts, types):
    return counts[types] / (_total(counts, len(types)) or 1)


def _total(counts, size):
    return sum(support for types, support in counts.items() if len(types) == size)


def answers(ours, theirs=None, score=False, only=None):
    """The columns of each (group, episode), from what `counted` gives."""
    nothing, table = (Counter(), []), {}
    groups = [group for group, (counts, _) in ours.items() if counts or group is None]
    if theirs and None not in theirs:
        groups = list(dict.fromkeys([*groups, *theirs]))
    for group in groups:
        counts, lengths = ours.get(group, nothing)
        other = theirs.get(None if None in theirs else group, nothing)[0] if theirs else Counter()
        for types in {*counts, *other}:
            size, support, share = len(types), counts[types], _share(counts, types)
            divisor = sum(math.perm(n, size) for n in lengths) or 1
            row = {"size": size, "support": support, "frequency": support / divisor}
            if score or theirs:
                row["share"] = share
            if score:
                chance = math.prod(_share(counts, (step,)) for step in types)
                row |= {"expected": _total(counts, size) * chance, "lift": share / chance if chance else None}
            if theirs:
                pair = share, _share(other, types)
                term = sum(each / 2 * math.log2(2 * each / sum(pair)) for each in pair if each)
                row |= {"other_share": pair[1], "shift": math.copysign(term, pair[0] - pair[1])}
            if only is None or " -> ".join(types) in only:
                table[group, " -> ".join(types)] = row
    return table


def assert_answers(frame, expected):
    """The frame has just these rows and columns, in the documented order."""
    rows = {(row.pop("group", None), row.pop("episode")): row for row in frame.to_dicts()}
    assert len(rows) == frame.height
    assert rows.keys() == expected.keys()
    for key, row in rows.items():
        assert list(row) == list(expected[key])
        for name, value in expected[key].items():
            assert row[name] == value or math.isclose(row[name], value, abs_tol=1e-15), (key, name, row[name], value)
    order = [(group, -abs(row.get("shift", row["support"])), row["size"], text) for (group, text), row in rows.items()]
    assert order == sorted(order)
