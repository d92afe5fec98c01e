"""Seeded logs whose truth is known: types that have nothing to do with each other, and planted episodes."""

import numpy as np
import polars as pl

DAY = 86_400
WINDOW = 300
NOISE_TYPES = 20

# A name is an event, a list is serial and a tuple is parallel. The types n00 to n19 are also the noise's.
PLANTED = {
    "serial": [
        ["a", "b"],
        ["n01", "n02"],
        ["c", "n03", "d"],
        ["n04", "n05", "n06"],
        ["e", "f", "g", "h"],
        ["i", "n07", "j", "n08", "k"],
    ],
    "parallel": [
        ("a", "b"),
        ("n01", "n02"),
        ("c", "d", "n03"),
        ("n04", "n05", "n06"),
        ("e", "f", "g", "h"),
        ("i", "j", "k", "n07", "n08"),
    ],
    "composite": [
        ["a", "n00"],
        ["n01", ("n02", "n03")],
        [("b", "c"), "n04"],
        ["d", ("e", "n05"), "f"],
        (["g", "h"], "n06"),
        [("i", "n01"), "j", ("k", "n07")],
    ],
}


def text_of(shape):
    if isinstance(shape, str):
        return shape
    parts = [text_of(part) for part in shape]
    return " -> ".join(parts) if isinstance(shape, list) else "{" + ", ".join(sorted(parts)) + "}"


def _place(rng, shape, begin, length):
    """The (delay, type) of each event of one occurrence."""
    if isinstance(shape, str):
        return [(begin + rng.uniform(0.02, 0.98) * length, shape)]
    if isinstance(shape, tuple):
        return [placed for part in shape for placed in _place(rng, part, begin, length)]
    step = length / len(shape)
    return [placed for index, part in enumerate(shape) for placed in _place(rng, part, begin + index * step, step)]


def _daily_times(rng, count, days, office_hours):
    times = rng.uniform(0, days * DAY, 8 * count + 100)
    hours = times % DAY / 3600
    rates = np.where((hours >= 8) & (hours < 18), 1, 0.1) if office_hours else 0.55 - 0.45 * np.cos(hours * np.pi / 12)
    return times[rng.random(len(times)) < rates][:count]


def simulated(seed, planted=(), events=40_000, times_planted=120):
    """A table of time (seconds), type and group. The seed also picks the span, the groups and the rhythm's shape."""
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 1, 4, 12]))
    days = max(4, round(rng.uniform(50, 120) * events / 40_000 / groups))
    office_hours = rng.random() < 0.5
    columns = []
    for code, share in enumerate(rng.dirichlet(np.full(NOISE_TYPES, 4))):
        burst, gap = rng.uniform(1, 6), rng.uniform(3, 60)
        starts = _daily_times(rng, round(events * share / burst), days, office_hours)
        sizes = rng.geometric(1 / burst, len(starts))
        delays = np.cumsum(rng.exponential(gap, sizes.sum()))
        times = np.repeat(starts - delays[np.cumsum(sizes) - sizes], sizes) + delays
        homes = rng.choice(groups, len(starts), p=rng.dirichlet(np.full(groups, 3)))
        columns.append((times, [f"n{code:02}"] * len(times), np.repeat(homes, sizes)))
    for shape in planted:
        length = rng.uniform(0.3, 0.9) * WINDOW
        for start in _daily_times(rng, rng.poisson(times_planted), days, office_hours):
            times, types = zip(*_place(rng, shape, start, length), strict=True)
            columns.append((times, types, [rng.integers(groups)] * len(times)))
    times, types, homes = (np.concatenate(column) for column in zip(*columns, strict=True))
    return _table(times, types, homes)


def _table(times, types, groups):
    return pl.DataFrame({"time": np.asarray(times, np.int64), "type": types, "group": np.asarray(groups).astype(str)})


def _names(rng, count, types=10):
    return [f"n{code:02}" for code in rng.integers(types, size=count)]


def stormy(seed, storms=40, shortest=3600):
    """Independent types, all far busier in the same spells, by default of one to three hours."""
    rng = np.random.default_rng(seed)
    begins, lengths = rng.uniform(0, 60 * DAY, storms), rng.uniform(shortest, 3 * shortest, storms)
    spells = rng.integers(storms, size=6000)
    times = np.append(begins[spells] + rng.random(6000) * lengths[spells], rng.uniform(0, 60 * DAY, 4000))
    return _table(times, _names(rng, len(times)), np.zeros(len(times)))


def nightly(seed):
    """Independent jobs, each of which runs in the same two minutes of some nights."""
    rng = np.random.default_rng(seed)
    times = rng.integers(60, size=2000) * DAY + 7200 + rng.uniform(0, 120, 2000)
    return _table(times, _names(rng, 2000), rng.integers(8, size=2000))


def sessions(seed):
    """Many groups about as long as the window, each with a few random events."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(2000, size=10_000)
    begins, lengths = rng.uniform(0, 60 * DAY, 2000), rng.exponential(2 * WINDOW, 2000)
    return _table(begins[groups] + rng.random(10_000) * lengths[groups], _names(rng, 10_000), groups)


def random_text(seed):
    """One random letter at each tick."""
    rng = np.random.default_rng(seed)
    return _table(np.arange(20_000), _names(rng, 20_000, types=6), np.zeros(20_000))


# Logs in which no type has to do with another, and the window for each.
UNRELATED = {
    "bursts and a daily rhythm": (simulated, WINDOW),
    "storms": (stormy, WINDOW),
    "nightly jobs": (nightly, WINDOW),
    "short sessions": (sessions, WINDOW),
    "random text": (random_text, 5),
}


def spikes(seed):
    """20 channels fire 20 times a second for 50 s. A quarter of the first one's spikes start a chain, 4-6 ms a step."""
    rng = np.random.default_rng(seed)
    trains = [rng.uniform(0, 50_000, rng.poisson(1000)) for _ in range(20)]
    chain = trains[0][rng.random(len(trains[0])) < 0.25]
    for channel in (1, 2, 3):
        chain = chain + rng.uniform(4, 6, len(chain))
        trains[channel] = np.append(trains[channel], chain)
    names = [f"c{channel}" for channel, train in enumerate(trains) for _ in train]
    return _table(np.concatenate(trains), names, np.zeros(len(names)))


SPIKE_CHAIN = "c0 -> c1 -> c2 -> c3"


def crowded(seed, events):
    """A log that fills a report: 400 types in 40 families, each of which fires as a loose chain."""
    rng = np.random.default_rng(seed)
    firings = events // 8
    times = rng.uniform(0, 365 * DAY, (firings, 1)) + 20 * np.arange(10) + rng.uniform(0, 30, (firings, 10))
    codes = 10 * rng.integers(40, size=(firings, 1)) + np.arange(10)
    groups = np.repeat(rng.integers(200, size=(firings, 1)), 10, axis=1)
    fired = rng.permutation(10 * firings)[:events]
    return _table(times.flat[fired], np.char.add("alarm ", codes.flat[fired].astype(str)), groups.flat[fired])
