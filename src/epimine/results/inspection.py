"""How a log was read and what it holds, and windows worth trying."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl

from epimine.episodes import quote
from epimine.log.build import tied_to_previous
from epimine.log.clock import Clock
from epimine.log.debounce import chatter
from epimine.log.eventlog import EventLog, SourceSchema
from epimine.log.events import SortedEvents

Row = tuple[str, str, str]

_COMMONEST = 10
_MOST_SOURCES = 10
_SAMPLE = 100_000
_FLOOD_SECONDS, _FLOOD_EVENTS = 600, 10
_REACHES = (1, 4, 16)  # later ticks with events that a window should typically hold
_ROUND_TENTHS = (10, 20, 50)
_ROUND_SECONDS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3_600 * hours for hours in (1, 2, 4, 6, 12)),
    *(86_400 * days for days in (1, 2, 4, 7, 14, 30, 60, 90, 180, 365)),
)


def inspection_table(log: EventLog) -> pl.DataFrame:
    windows = suggest_windows(log)
    rows = [*_inputs(log), *_contents(log, windows), *_load(log), *_commonest(log), *_windows(log, windows)]
    rows += [("note", "", note) for note in log.origin.notes]
    return pl.DataFrame(rows, schema=dict.fromkeys(("topic", "item", "value"), pl.String), orient="row")


def suggest_windows(log: EventLog) -> list[int]:
    """Round lengths in ticks, rising, that reach from a typical event to the next 1, 4 and 16 ticks with events."""
    windows = round_lengths(log.clock, _ROUND_TENTHS, _ROUND_SECONDS)
    return sorted({next_above(windows, length) for length in typical_reaches(log, _REACHES) if length is not None})


def typical_reaches(log: SortedEvents, reaches: Sequence[int]) -> Iterator[int | None]:
    """For each reach, the median ticks from an event to that many later ticks with events, if groups are that long."""
    firsts = np.flatnonzero(~tied_to_previous(log.times, log.group_starts))
    sample = _sample(len(firsts))
    for reach in reaches:
        places = sample[sample + reach < len(firsts)]
        begins, ends = firsts[places], firsts[places + reach]
        lengths = (log.times[ends] - log.times[begins]).view(np.uint64)[log.groups_of(begins) == log.groups_of(ends)]
        # Where few groups are that long, their lengths say little about the log.
        are_few = not len(lengths) or (reach > 1 and len(lengths) < len(sample) / 10)
        yield None if are_few else int(np.sort(lengths)[len(lengths) // 2])


@cache
def round_lengths(clock: Clock, tenths: tuple[int, ...], seconds: tuple[int, ...]) -> tuple[int, ...]:
    """One tick, and the round durations that are whole numbers of ticks, rising.

    They are `tenths` of each power of ten, except that dates have `seconds` from one second up.
    """
    lengths = [count * Fraction(10) ** power for power in range(-10, 37) for count in tenths]
    if clock.dated:
        lengths = [*(length for length in lengths if length < 1), *map(Fraction, seconds)]
    counts = (length / clock.tick for length in lengths)
    return tuple(sorted({1, *(int(count) for count in counts if count.denominator == 1)}))


def next_above(lengths: Sequence[int], ticks: int) -> int:
    """The first of some rising lengths that exceeds `ticks`, or one tick more if none does."""
    return next((length for length in lengths if length > ticks), ticks + 1)


def _inputs(log: EventLog) -> Iterator[Row]:
    alike: dict[SourceSchema, list[str]] = {}
    for schema in log.origin.schemas:
        key = SourceSchema("", schema.form, schema.columns, schema.time, schema.event, schema.by)
        alike.setdefault(key, []).append(schema.source)
    for schema, sources in alike.items():
        more = f" and {len(sources) - _MOST_SOURCES:,} more" if len(sources) > _MOST_SOURCES else ""
        yield "input", "source", ", ".join(sources[:_MOST_SOURCES]) + more
        yield "input", "read as", schema.form
        yield "input", "columns", ", ".join(filter(None, schema.columns))
        for role, columns in (("time", schema.time), ("event", schema.event), ("by", schema.by)):
            yield "input", role, " + ".join(columns) or "(none)"


def _contents(log: EventLog, windows: list[int]) -> Iterator[Row]:
    counts = {"rows": log.origin.rows, "events": len(log), "types": len(log.type_names), "groups": log.group_count}
    yield from (("log", item, f"{count:,}") for item, count in counts.items())
    if not len(log):
        return
    ends = int(log.times.min()), int(log.times.max())
    first, last = log.clock.times(pl.Series(ends))
    yield "log", "first", str(first)
    yield "log", "last", str(last)
    yield "log", "span", str(last - first)
    yield "log", "tick", log.clock.describe(1)
    tied = tied_to_previous(log.times, log.group_starts)
    tied[:-1] |= tied[1:].copy()
    share = _share(np.count_nonzero(tied), len(log))
    yield "log", "ties", f"{share} of events share a tick and group with another ({log.ties})"
    merged = log.origin.merged
    repeats = (
        merged if log.ties == "unordered" else np.count_nonzero(chatter(log.times, log.types, log.group_starts, 1))
    )
    yield "log", "duplicates", f"{_share(repeats, len(log) + merged)} of rows repeat another's time, type and group"
    if windows:
        share = _share(np.count_nonzero(chatter(log.times, log.types, log.group_starts, windows[0])), len(log))
        gap = log.clock.describe(windows[0])
        yield "log", "chatter", f"{share} of events follow their own type by less than {gap}; see --debounce"


def _load(log: EventLog) -> Iterator[Row]:
    """Alarm engineers' figures. Every group counts in every period from the log's first time to its last."""
    length, span = _FLOOD_SECONDS / log.clock.tick, log.span or log.event_span()
    if not len(log) or span is None or not log.clock.dated or length.denominator != 1:
        return
    periods = log.group_count * (span[1] // int(length) - span[0] // int(length) + 1)
    firsts = np.flatnonzero(~tied_to_previous(log.times // int(length), log.group_starts))
    floods = np.count_nonzero(np.diff(firsts, append=len(log)) > _FLOOD_EVENTS)
    mean = len(log) / periods
    shown = f"{mean:,.0f}" if mean >= 100 else np.format_float_positional(mean, 3, fractional=False, trim="-")
    yield "log", "rate", f"{shown} events of a group in ten minutes, on average"
    yield "log", "floods", f"{_share(floods, periods)} of a group's ten-minute periods have more than ten events"


def _commonest(log: EventLog) -> Iterator[Row]:
    counts = np.bincount(log.types)
    for code in np.argsort(-counts, kind="stable")[:_COMMONEST]:
        yield "type", quote(log.type_names[code]), f"{counts[code]:,} ({_share(counts[code], len(log))})"


def _windows(log: EventLog, windows: list[int]) -> Iterator[Row]:
    events = _sample(len(log))
    for window in windows:
        # One binary search for all: each of `low` ends at the first event of its group that is past the window.
        low, high = events.copy(), log.group_starts[log.groups_of(events) + 1]
        while (searching := low < high).any():
            middle = np.minimum((low + high) // 2, len(log) - 1)
            inside = (log.times[middle] - log.times[events]).view(np.uint64) < min(window, 2**64 - 1)
            low, high = np.where(searching & inside, middle + 1, low), np.where(searching & ~inside, middle, high)
        held = np.mean(low - events)
        yield "window", log.clock.describe(window), f"holds {held:,.1f} events on average, when it begins at one"


def _sample(count: int) -> np.ndarray:
    return np.arange(count) if count <= _SAMPLE else np.sort(np.random.default_rng(0).integers(0, count, _SAMPLE))


def _share(part: int | np.integer, whole: int) -> str:
    return "under 0.1%" if 0 < part / whole < 0.001 else f"{part / whole:.1%}"
