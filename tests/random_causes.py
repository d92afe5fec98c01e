"""Small random models of causes, as their files hold them, and random logs to apply them to."""

import itertools
import json
import random

import polars as pl

READING = {"time": ["time"], "event": ["type"], "by": ["group"]}


def random_model(rng, ties="unordered"):
    """Its few rates are powers of two, so that sums are exact and parents often tie."""
    window, types, groups = rng.choice([1, 2, 5, 12]), rng.sample("ABCD", 4), ["p", "q", "r"]
    links = []
    for (first, cause), (second, effect) in itertools.product(enumerate(types), repeat=2):
        lags = range(0 if first < second else 1, window + 1)
        if first <= second and len(lags) > 1 and rng.random() < 0.6:
            edges = sorted(rng.sample(lags, rng.randint(2, min(len(lags), 5))))
            rates = [[rng.choice([0, 1 / 64, 1 / 8, 1 / 8]) for _ in edges[1:]] for _ in range(rng.randint(1, 2))]
            figures = {"gain": 10.0, "share": 0.5, "delay": edges[0], "across": 0.0}
            links.append({"cause": cause, "effect": effect, **figures, "edges": edges, "rates": rates})
    cells = [cell for cell in itertools.product(range(4), range(3)) if rng.random() < 0.6]
    roots = {
        "type": [t for t, _ in cells],
        "group": [g for _, g in cells],
        "roots": [rng.uniform(0, 20) for _ in cells],
    }
    topology = [list(pair) for pair in itertools.combinations("pqrs", 2) if rng.random() < 0.4]
    return {
        "format": "epimine causes",
        "version": 1,
        "tick": "1",
        "dated": False,
        "window": window,
        "span": 100,
        "reading": READING | {"ties": ties},
        "types": types,
        "links": links,
        "groups": groups,
        "roots": roots,
        "topology": rng.choice([None, topology, topology]),
    }


def random_case(seed, folder):
    """A model, its file, a table in time order, and that table's events. Type E and group s are new to the model."""
    rng = random.Random(seed)
    ties = rng.choice(["unordered", "row-order"])
    model, path = random_model(rng, ties), folder / "model.json"
    path.write_text(json.dumps(model))
    steps = rng.choices([0, 1, 3, 40], [rng.choice([1, 8]), 4, 2, rng.choice([0, 1])], k=rng.randint(1, 60))
    rows = [(time - 20, rng.choice("AABBCCDDE"), rng.choice("ppqrs")) for time in itertools.accumulate(steps)]
    events = [(row, *event) for row, event in enumerate(rows, 1) if ties == "row-order" or event not in rows[: row - 1]]
    return model, path, pl.DataFrame(rows, ["time", "type", "group"], orient="row"), events
