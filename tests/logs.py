"""Logs for tests, from (group, time, type) tuples or too large for the naive reference."""

from contextlib import ExitStack

import numpy as np
import polars as pl
from random_logs import columns_of

import epimine
from epimine.api.inputs import OpenLog
from epimine.partitions.backend import PartitionedBackend

READ_OPTIONS = ("ties", "start", "end")


def log_of(events, **options):
    return epimine.read(pl.DataFrame(columns_of(events)), time="time", event="type", by="group", **options)


def call(function, events, *arguments, **options):
    """Call a public function with the reference's options, some of which belong to `read`."""
    reading = {name: options.pop(name) for name in READ_OPTIONS if name in options}
    return function(log_of(events, **reading), *arguments, **options)


def large_log(rng, events, types, **options):
    numbers = np.random.default_rng(rng.getrandbits(32))
    steps = rng.choice([[1], [0, 1], [0, 1, 1, 2, 5], [1, 1, 1, 1, 1, 1, 300]])
    table = {
        "time": np.cumsum(numbers.choice(steps, events)) + rng.choice([0, -(2**62), 2**62]),
        "type": numbers.zipf(rng.choice([1.1, 1.5]), events) % types,
        "group": np.arange(events) // rng.choice([50, 1000, events]),
    }
    return epimine.read(pl.DataFrame(table), time="time", event="type", by="group", **options)


def in_partitions(log, folder, events, pool):
    """A log for the public functions, in partitions of so many events, however few."""
    opened = OpenLog(log, {"memory": "1GB"}, ExitStack())
    opened.backend = PartitionedBackend(log, str(folder), events, pool)
    return opened
