"""Seeded logs in which events set off others, with the true links and the true cascade of each event."""

from typing import NamedTuple

import numpy as np
import polars as pl

WEEK = 7 * 86_400


class Link(NamedTuple):
    cause: int
    effect: int
    chance: float  # that an event of the cause sets off the effect
    delay: float  # the median, in seconds
    spread: float = 0.6  # of the delay's logarithm


class Simulated(NamedTuple):
    table: pl.DataFrame  # time, type, group and cascade, in time order
    links: set[tuple[str, str]]
    topology: pl.DataFrame


CHAIN = [Link(0, 1, 0.8, 20), Link(1, 2, 0.8, 5), Link(2, 3, 0.8, 120), Link(3, 4, 0.8, 40)]
FORK = [Link(0, 1, 0.8, 10), Link(0, 2, 0.8, 30), Link(0, 3, 0.8, 45), Link(0, 4, 0.8, 200)]


def random_links(rng, types):
    """Each type but the first fifth has one or two earlier types as causes, with delays from seconds to minutes."""
    links = []
    for effect in range(max(1, types // 5), types):
        causes = rng.choice(effect, min(effect, rng.integers(1, 3)), replace=False)
        links += [Link(int(cause), effect, rng.uniform(0.3, 0.9), 3 * 60 ** rng.random()) for cause in causes]
    return links


def cascading(seed, links=None, types=20, groups=40, roots=10_000, span=WEEK, crossing=0.25):
    """Roots of every type fall at random. The groups lie on a ring with a few shortcuts."""
    rng = np.random.default_rng(seed)
    links = random_links(rng, types) if links is None else links
    ring = np.arange(groups)
    pairs = np.concatenate([np.column_stack([ring, np.roll(ring, 1)]), rng.integers(groups, size=(groups // 4, 2))])
    pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    starts = np.searchsorted(pairs[:, 0], np.arange(groups + 1))

    shares = np.where(np.isin(np.arange(types), [link.effect for link in links]), 1.0, 6.0)
    counts = rng.multinomial(roots, shares / shares.sum())
    numbers = np.split(np.arange(roots), np.cumsum(counts)[:-1])
    events = [(rng.uniform(0, span, len(own)), rng.integers(groups, size=len(own)), own) for own in numbers]
    for link in sorted(links, key=lambda link: link.effect):
        fires = rng.random(len(events[link.cause][0])) < link.chance
        times, homes, cascades = (column[fires] for column in events[link.cause])
        if crossing:
            neighbours = pairs[rng.integers(starts[homes], starts[homes + 1]), 1]
            homes = np.where(rng.random(len(homes)) < crossing, neighbours, homes)
        children = times + link.delay * rng.lognormal(0, link.spread, len(times)), homes, cascades
        events[link.effect] = tuple(map(np.concatenate, zip(events[link.effect], children, strict=True)))

    # The names are shuffled, so that their order tells nothing.
    names = pl.Series([f"t{code:03}" for code in rng.permutation(types)])
    times, homes, cascades = map(np.concatenate, zip(*events, strict=True))
    codes = np.repeat(np.arange(types), [len(own) for own, _, _ in events])
    table = pl.DataFrame({"time": times.astype(int), "type": names.gather(codes), "group": homes, "cascade": cascades})
    table = table.filter(pl.col("time") < span).sample(fraction=1, shuffle=True, seed=seed)
    table = table.unique(["time", "type", "group"], keep="first", maintain_order=True).sort("time", maintain_order=True)
    truth = {(names[link.cause], names[link.effect]) for link in links}
    return Simulated(table, truth, pl.DataFrame(pairs, ["group", "neighbour"], orient="row"))


def f1_of(found, truth):
    return 2 * len(found & truth) / (len(found) + len(truth))


def pairwise_f1(found, truth):
    """F1 over the pairs of events that share a cascade, from two labels for each event."""

    def pairs(*labels):
        sizes = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
        return int((sizes * (sizes - 1) // 2).sum())

    return 2 * pairs(found, truth) / (pairs(found) + pairs(truth))


def best_gap_rule(table):
    """The pairwise F1 of "same group, within a gap of the last event", at whichever gap is best."""
    table = table.sort("group", "time")
    gaps = np.where(np.diff(table["group"], prepend=-1) != 0, np.inf, np.diff(table["time"], prepend=0))
    return max(pairwise_f1(np.cumsum(gaps > gap), table["cascade"]) for gap in 2 ** np.arange(2, 11, 0.5))
