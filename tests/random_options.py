"""Seeded random options for property tests, in every combination that has a meaning."""

MEASURES = ("windows", "minimal", "disjoint", "head", "groups")
KINDS = [("serial", measure) for measure in MEASURES] + [
    (kind, measure) for kind in ("parallel", "composite") for measure in ("windows", "disjoint", "groups")
]


def random_scope(rng, measure, gaps=True):
    options = {"measure": measure, "window": rng.choice([1, 2, 3, 4, 5, 6, 8, 12, 40])}
    if measure != "windows" and rng.random() < 0.1:
        options["window"] = "inf"
    if rng.random() < 0.25:
        options["ties"] = "row-order"
    if gaps and measure != "head":
        if rng.random() < 0.25:
            options["min_gap"] = rng.randint(0, 2)
        if rng.random() < 0.3:
            options["max_gap"] = options.get("min_gap", 0) + rng.randint(0, 3)
    if rng.random() < 0.1:
        options["start"] = rng.randint(-10, 0)
    if rng.random() < 0.1:
        options["end"] = rng.randint(8, 25)
    return options


def random_query(rng, kind, measure):
    options = random_scope(rng, measure, gaps=kind == "serial") | {"kind": kind, "max_size": rng.choice([2, 3, 4, 4])}
    if rng.random() < 0.6:
        options["min_support"] = rng.choice([1, 1, 2, 3, 5] if measure == "windows" else [1, 1, 2])
    elif rng.random() < 0.4:
        options["min_frequency"] = rng.choice([0.05, 0.1, 0.25, 0.5])
    has_threshold = "min_support" in options or "min_frequency" in options
    draws = {
        "top": (0.3, rng.choice([1, 3, 10, 30])),
        "min_size": (0.2, 2),
        "repeats": (0.2, False),
        "include": (0.2, rng.sample("ABC", rng.randint(1, 2))),
        "keep": (0.5, rng.choice(["closed", "maximal"] if has_threshold else ["closed"])),
    }
    if kind == "serial":
        draws |= {"starts_with": (0.15, rng.choice("ABC")), "ends_with": (0.2, rng.choice("ABC"))}
        draws |= {"simultaneous": (0.4 * ("ties" not in options), True)}
    options |= {name: value for name, (chance, value) in draws.items() if rng.random() < chance}
    free = set("ABCD") - {*options.get("include", ()), options.get("starts_with"), options.get("ends_with")}
    if rng.random() < 0.15:
        options["exclude"] = min(free)
    return options
