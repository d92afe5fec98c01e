"""Write alarms.csv: four simulated weeks of alarms from eight radio sites.

Four faults set off chains of alarms. Round them are unrelated alarms that chatter and follow the working day.
Run `python examples/simulate.py > examples/alarms.csv`; the seed is fixed, so the file is always the same.
"""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

SITES = ["Ashford", "Birchwood", "Clifftop", "Dunmore", "Elmstead", "Foxhill", "Glenside", "Harbour"]
FIRST_DAY = datetime(2026, 3, 2)
DAY = 86_400
SPAN = 28 * DAY

# For each unrelated alarm: bursts for each site and day, and the chance that it repeats once more.
BACKGROUND = {
    "Door open": (2.0, 0.55),
    "Login failed": (1.5, 0.5),
    "Config changed": (1.0, 0.1),
    "Clock drift": (1.2, 0.0),
    "Disk nearly full": (0.5, 0.3),
    "High traffic": (2.5, 0.4),
    "Link down": (0.6, 0.1),
    "Battery low": (0.25, 0.0),
    "High temperature": (0.5, 0.2),
    "Mains failure": (0.3, 0.0),
}

Chain = Iterator[tuple[float, str]]


def power_cut(rng: random.Random) -> Chain:
    yield 0, "Mains failure"
    yield (failed := rng.uniform(10, 40)), "Generator failed"
    yield (low := failed + rng.uniform(60, 120)), "Battery low"
    if rng.random() < 0.9:
        yield low + rng.uniform(45, 110), "Site down"


def cooling_fault(rng: random.Random) -> Chain:
    yield 0, "Fan failure"
    if rng.random() < 0.9:
        yield (hot := rng.uniform(40, 130)), "High temperature"
        yield hot + rng.uniform(15, 70), "Power reduced"


def fibre_fault(rng: random.Random) -> Chain:
    yield 0, "Signal lost"
    down, errors = rng.uniform(2, 30), rng.uniform(2, 30)
    yield from ((down, "Link down"), (errors, "Frame errors"))
    yield max(down, errors) + rng.uniform(5, 40), "Traffic rerouted"


def leak(rng: random.Random) -> Chain:
    yield from ((rng.uniform(0, 90), "Water detected"), (rng.uniform(0, 90), "High humidity"))


FAULTS = {power_cut: 0.45, cooling_fault: 0.55, fibre_fault: 0.7, leak: 0.35}  # for each site and day


def arrivals(rng: random.Random, per_day: float) -> Iterator[float]:
    time = rng.expovariate(per_day / DAY)
    while time < SPAN:
        yield time
        time += rng.expovariate(per_day / DAY)


def simulate(rng: random.Random) -> Iterator[tuple[int, str, str]]:
    for site in SITES:
        for fault, per_day in FAULTS.items():
            for began in arrivals(rng, per_day):
                yield from ((int(began + delay), site, alarm) for delay, alarm in fault(rng))
        for alarm, (per_day, repeats) in BACKGROUND.items():
            for time in arrivals(rng, 2 * per_day):
                rings = rng.random() < (0.85 if 8 <= time % DAY / 3600 < 18 else 0.25)
                while rings:
                    yield int(time), site, alarm
                    time, rings = time + rng.uniform(3, 45), rng.random() < repeats


def as_csv() -> str:
    rows = sorted(simulate(random.Random(2026)))
    lines = (f"{FIRST_DAY + timedelta(seconds=time):%Y-%m-%dT%H:%M:%S},{site},{alarm}\n" for time, site, alarm in rows)
    return "time,site,alarm\n" + "".join(lines)


if __name__ == "__main__":
    print(as_csv(), end="")
