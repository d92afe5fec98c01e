"""The definition of a cascade, done literally on a model's JSON. It imports nothing from the package."""


def background(model, kind, group):
    code, roots = model["types"].index(kind), model["roots"]
    counts = {g: n for t, g, n in zip(roots["type"], roots["group"], roots["roots"], strict=True) if t == code}
    mean = max(sum(counts.values()), 0.5) / (model["span"] * len(model["groups"]))
    if group not in model["groups"]:
        return mean
    return (counts.get(model["groups"].index(group), 0) + 0.5) / (model["span"] + 0.5 / mean)


def weight(model, parent, child):
    """How much one event, (row, time, type, group), raises the rate of another."""
    (_, then, cause, source), (_, now, effect, target) = parent, child
    is_across = sorted([source, target]) in map(sorted, model["topology"] or [])
    for link in model["links"]:
        if (link["cause"], link["effect"]) == (cause, effect) and (source == target or is_across):
            rates = dict(enumerate(link["rates"])).get(0 if source == target else 1, [])
            for low, high, rate in zip(link["edges"], link["edges"][1:], rates, strict=False):
                if low <= now - then < high:
                    return rate
    return 0


def members(model, events):
    """(row, cascade, parent) for each event."""
    parents = {}
    for event in events:
        row, _, kind, group = event
        weights = {other: weight(model, other, event) for other in events}
        is_root = kind not in model["types"] or sum(weights.values()) <= background(model, kind, group)
        parents[row] = None if is_root else max(events, key=lambda other: (weights[other], other[1], -other[0]))[0]

    def root(row):
        return row if parents[row] is None else root(parents[row])

    return sorted((row, root(row), parent) for row, parent in parents.items())


def cascades(model, events):
    """(cascade, start, end, root, group, events, types, groups), in order of start."""
    by_row, found = {event[0]: event for event in events}, {}
    for row, cascade, _ in members(model, events):
        found.setdefault(cascade, []).append(by_row[row])
    rows = []
    for cascade, own in found.items():
        _, times, types, groups = zip(*own, strict=True)
        rows.append((cascade, min(times), max(times), *by_row[cascade][2:], len(own), len({*types}), len({*groups})))
    return sorted(rows, key=lambda row: (row[1], row[0]))
