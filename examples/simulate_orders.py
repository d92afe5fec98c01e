"""Write orders.csv: the steps of 600 simulated orders, each of which was kept or returned.

Three things make a return likely: a new address after packing, shipping a parcel that was not checked since it was
last packed, and a slow delivery. Run `python examples/simulate_orders.py > examples/orders.csv`; the seed is fixed.
"""

import random
from datetime import datetime, timedelta

ORDERS = 600
FIRST_DAY = datetime(2026, 3, 2)
HOUR = 60


def order(rng: random.Random) -> tuple[list[tuple[float, str]], bool]:
    """Each step with the minutes since the one before, and whether the order is returned."""
    steps = ["Ordered", "Paid", "Packed", "Checked"]
    is_unchecked = is_misaddressed = False
    if rng.random() < 0.3:
        is_unchecked = rng.random() < 0.4
        steps.insert(len(steps) if is_unchecked else -1, "Packed")
    if rng.random() < 0.35:
        is_misaddressed = rng.random() < 0.45
        steps.insert(steps.index("Packed") + is_misaddressed, "Address changed")
    for other in ("Email opened", "Tracking viewed"):
        if rng.random() < 0.4:
            steps.insert(rng.randint(1, len(steps)), other)
    is_slow = rng.random() < 0.1
    timed = [(rng.uniform(5, 4 * HOUR), step) for step in [*steps, "Shipped"]]
    timed.append((rng.uniform(80, 140) * HOUR if is_slow else rng.uniform(15, 60) * HOUR, "Delivered"))
    return timed, rng.random() < (0.9 if is_unchecked or is_misaddressed or is_slow else 0.03)


def as_csv() -> str:
    rng, rows = random.Random(2026), []
    for number in range(1, ORDERS + 1):
        (steps, is_returned), minutes = order(rng), rng.uniform(0, 28 * 24 * HOUR)
        for wait, step in steps:
            minutes += wait
            rows.append((FIRST_DAY + timedelta(minutes=int(minutes)), number, step, is_returned))
    lines = (
        f"{time:%Y-%m-%d %H:%M},A{number:03},{step},{'returned' if is_returned else 'kept'}\n"
        for time, number, step, is_returned in sorted(rows)
    )
    return "time,order,event,outcome\n" + "".join(lines)


if __name__ == "__main__":
    print(as_csv(), end="")
