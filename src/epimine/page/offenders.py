"""The table of worst offenders: the commonest types, and how they chatter, flit and stand."""

from typing import Any, NamedTuple

import polars as pl

from epimine.log.eventlog import EventLog
from epimine.results.events import TypeLimits, type_table
from epimine.significance.chatter import chatter_window


class Offenders(NamedTuple):
    rows: list[dict[str, Any]]  # of `type_table`
    columns: list[str]  # those of its counts that this log has
    limits: dict[str, int]  # in ticks, for the columns that have one


def offenders_of(log: EventLog, names: list[str]) -> Offenders:
    """Plain numbers have no usual limits. Their repeats go by the log's pace, and nothing is fleeting or standing."""
    limits = TypeLimits()
    if not log.clock.dated:
        pace = log.clock.describe(chatter_window(log))
        limits = TypeLimits(pace, pace, pace)
    has_ends = log.ends is not None
    applies = {
        "groups": log.group_count > 1,
        "days": log.clock.dated,
        "repeats": True,
        "duration": has_ends,
        "fleeting": has_ends and log.clock.dated,
        "standing": has_ends and log.clock.dated,
        "unended": has_ends,
    }
    ticks = limits.in_ticks(log.clock, ["repeat_within", "fleeting", "standing"])
    return Offenders(
        type_table(log, limits).filter(pl.col("type").is_in(names)).to_dicts(),
        [column for column, is_shown in applies.items() if is_shown],
        dict(zip(("repeats", "fleeting", "standing"), ticks, strict=True)),
    )
