"""Seeded groups in two classes that differ in one known way. Events are (group, time, type) tuples."""

import random

NOISE = "CDEFGH"
WINDOWS = [10, "inf"]


def _order(rng, is_first):
    return ["A", "B"] if is_first else ["B", "A"], rng.randint(1, 40)


def _delay(rng, is_first):
    return ["A", "B"], rng.randint(1, 9) if is_first else rng.randint(10, 40)


# For each difference: its two types with the time between them, and the rows that state it.
DIFFERENCES = {
    "order": (_order, {("A -> B", "inf"), ("B -> A", "inf")}),
    "delay": (_delay, {("A -> B", "10")}),
}


def simulated_cases(seed, difference="order", groups=300, wrong_labels=0.0, noise=NOISE):
    """The events, and each group's label. Every group has one A and one B among about eight other events."""
    rng, events, labels = random.Random(seed), [], {}
    for number in range(groups):
        group, is_first = f"g{number}", rng.random() < 0.4
        (one, other), delay = DIFFERENCES[difference][0](rng, is_first)
        began = rng.randint(0, 60)
        events += [(group, began, one), (group, began + delay, other)]
        events += [(group, rng.randint(-20, 120), rng.choice(noise)) for _ in range(rng.randint(4, 12))]
        labels[group] = is_first != (rng.random() < wrong_labels)
    return events, labels


def shuffled(labels, seed):
    return dict(zip(labels, random.Random(seed).sample(list(labels.values()), len(labels)), strict=True))
