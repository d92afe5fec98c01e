"""Numbers, times and episodes as a reader would say them."""

import re
from datetime import timedelta
from decimal import Decimal

import polars as pl

from epimine.episodes import Episode, Shape
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog

# The length of each unit in seconds, and how many of it make it worth using.
_UNITS = (("d", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 1))
_MOST_NAMED, _LONGEST_PHRASE = 6, 200


def number(value: float) -> str:
    """Whole from 10 up, and to two digits below."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    if 0.995 <= share < 1:
        return ">99%"
    return "<0.1%" if 0 < share < 0.001 else f"{number(100 * share)}%"


def duration(log: EventLog, ticks: float) -> str:
    length = float(ticks * log.clock.tick)
    if not log.clock.dated:
        return _in_plain_units(log, number(length))
    unit, seconds = next(((unit, size) for unit, size, least in _UNITS if length >= least * size), ("ns", 1e-9))
    return f"{number(length / seconds)}\u00a0{unit}" if length else "0\u00a0s"


def exact_duration(log: EventLog, ticks: int) -> str:
    """A window or a bin, unrounded."""
    typed = log.clock.describe(ticks)
    if not log.clock.dated:
        return _in_plain_units(log, f"{Decimal(typed):,f}")
    return re.sub(r"[a-z]+$", lambda unit: "\u00a0" + {"m": "min", "us": "µs"}.get(unit[0], unit[0]), typed)


def duration_range(log: EventLog, low: float, high: float) -> str:
    """With the unit only once, if both ends have the same."""
    shorter, longer = duration(log, low), duration(log, high)
    (amount, unit), (_, longer_unit) = shorter.split("\u00a0"), longer.split("\u00a0")
    return f"{amount if unit == longer_unit or not log.clock.dated else shorter} – {longer}"


def _in_plain_units(log: EventLog, amount: str) -> str:
    options = log.origin.options
    unit = "position" if options.in_order or options.tokens else "time unit"
    return f"{amount}\u00a0{unit}{'' if amount == '1' else 's'}"


def ticks_of(clock: Clock, length: timedelta | float | Decimal) -> float:
    """A duration from one of the public tables."""
    return (length.total_seconds() if isinstance(length, timedelta) else float(length)) / float(clock.tick)


def moments(clock: Clock, ticks: list[int], form: str = "%Y-%m-%d %H:%M:%S%.f") -> list[str]:
    times = clock.times(pl.Series(ticks, dtype=pl.Int64))
    return times.dt.to_string(form).to_list() if clock.dated else [f"{time:,}" for time in times]


def _whole_phrase(episode: Episode, nested: bool = False) -> list[tuple[str, bool]]:
    if episode.shape is Shape.EVENT:
        return [(episode.name, True)]
    if episode.shape is Shape.SERIAL:
        pieces = _joined([_whole_phrase(part) for part in episode.parts], ", then ", ", then ")
        return [("(", False), *pieces, (")", False)] if nested else pieces
    parts = [_whole_phrase(part, nested=True) for part in episode.parts]
    return [*_joined(parts, ", ", " and "), (" in any order", False)]


def phrase(episode: Episode) -> list[tuple[str, bool]]:
    """An episode in words, or only its ends if it is too long: pieces of text that each are a type's name or not."""
    if episode.size <= 3 or (episode.size <= _MOST_NAMED and len(episode.text) <= _LONGEST_PHRASE):
        return _whole_phrase(episode)
    has_ends = episode.steps[0].size == episode.steps[-1].size == 1
    before, between = ("from ", " to ") if has_ends else ("among them ", " and ")
    first, *_, last = episode.types
    return [(f"{episode.size} events, {before}", False), (first, True), (between, False), (last, True)]


def _joined(parts: list[list[tuple[str, bool]]], separator: str, last_separator: str) -> list[tuple[str, bool]]:
    pieces = parts[0]
    for place, part in enumerate(parts[1:], 2):
        pieces = [*pieces, (last_separator if place == len(parts) else separator, False), *part]
    return pieces
