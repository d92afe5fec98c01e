"""Logs for tests, from (group, time, type) tuples."""

import polars as pl
from random_logs import columns_of

import epimine

READ_OPTIONS = ("ties", "start", "end")


def log_of(events, **options):
    return epimine.read(pl.DataFrame(columns_of(events)), time="time", event="type", by="group", **options)


def call(function, events, *arguments, **options):
    """Call a public function with the reference's options, some of which belong to `read`."""
    reading = {name: options.pop(name) for name in READ_OPTIONS if name in options}
    return function(log_of(events, **reading), *arguments, **options)
