"""Seeded simulated logs of any size, each hard in its own way."""

import numpy as np
import polars as pl


def _zipf(rng: np.random.Generator, types: int, count: int) -> np.ndarray:
    weights = np.cumsum(1 / np.arange(1, types + 1))
    return np.searchsorted(weights, rng.random(count) * weights[-1])


def _table(times: np.ndarray, types: np.ndarray, groups: np.ndarray) -> pl.DataFrame:
    names = [
        pl.format("alarm {}", pl.Series(types)).alias("type"),
        pl.format("device {}", pl.Series(groups)).alias("group"),
    ]
    return pl.select(pl.Series("time", times), *names).sort("time")


def alarms(events: int, seed: int = 0, types: int = 200, devices: int = 1000) -> pl.DataFrame:
    """Devices with an alarm every two minutes, of Zipf-distributed types. A fifth belong to ten chains of four.

    Logs with consecutive seeds follow each other in time.
    """
    rng, span = np.random.default_rng(seed), events * 120 // devices
    chains, noise = events // 20, events - events // 20 * 4
    chain_times = rng.integers(span, size=(chains, 1)) + rng.integers(5, 60, (chains, 4)).cumsum(axis=1)
    chain_types = 20 + 4 * rng.integers(10, size=(chains, 1)) + np.arange(4)
    return _table(
        np.concatenate([rng.integers(span, size=noise), chain_times.ravel()]) + seed * span,
        np.concatenate([_zipf(rng, types, noise), chain_types.ravel()]),
        np.concatenate([rng.integers(devices, size=noise), rng.integers(devices, size=chains).repeat(4)]),
    )


def bursty(events: int) -> pl.DataFrame:
    """Storms of about a thousand alarms in a few minutes, with hours of calm between."""
    rng = np.random.default_rng(1)
    steps = np.where(rng.random(events) < 0.001, 20_000, rng.integers(2, size=events))
    return _table(steps.cumsum(), _zipf(rng, 30, events), np.zeros(events, np.int64))


def tiny_groups(events: int) -> pl.DataFrame:
    """Visits of four clicks."""
    rng = np.random.default_rng(2)
    return _table(np.arange(events) * 7, _zipf(rng, 50, events), np.arange(events) // 4)


def dense_groups(events: int) -> pl.DataFrame:
    """Visits of 64 clicks on 20 pages, so that long episodes occur at a good share of all events."""
    rng = np.random.default_rng(4)
    return _table(np.arange(events), _zipf(rng, 20, events), np.arange(events) // 64)


def sessions(events: int) -> pl.DataFrame:
    """Groups of about 200 alarms, however many there are: longer groups would hold longer episodes."""
    return alarms(events, devices=events // 200)


def many_types(events: int) -> pl.DataFrame:
    return alarms(events, types=100_000)


def one_common_type(events: int) -> pl.DataFrame:
    """Four events in five are of one type."""
    rng = np.random.default_rng(3)
    types = np.where(rng.random(events) < 0.8, 0, 1 + _zipf(rng, 20, events))
    return _table(rng.integers(1, 60, events).cumsum(), types, np.zeros(events, np.int64))
