"""Choosing rules on the earlier part of a log, and scoring them on the later."""

import math
import re
from collections.abc import Sequence
from datetime import date
from fractions import Fraction

from epimine.alerts.choosing import choose
from epimine.alerts.history import History, Timing
from epimine.alerts.outcome import Prediction, TargetOutcome
from epimine.alerts.targets import Target
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.errors import EpimineError, did_you_mean
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.reading.times.moments import tick_at
from epimine.results.advice import why_no_events
from epimine.runtime.arrays import Flags

Split = float | str | date


def run_backtest(
    log: EventLog,
    targets: Sequence[Target],
    scope: Scope,
    timing: Timing,
    split: Split,
    *,
    given: list[Episode],
    top: int,
    max_size: int,
    threads: int,
) -> Prediction:
    """With rules that are `given`, none is chosen."""
    marks = [_events_of(each, log) for each in targets]
    span = log.event_span()
    assert span  # each target has an event
    first = span[0] if log.start is None else log.start
    last = span[1] if log.end is None else log.end - 1
    boundary = _split_tick(log, split, first, last)
    _check_parts(log, timing, boundary - first if not given else None, last + 1 - boundary)
    is_earlier = log.times < boundary
    earlier_counter, counter = LogCounter(log.where(is_earlier), scope, threads), LogCounter(log, scope, threads)

    outcomes = []
    for each, is_target in zip(targets, marks, strict=True):
        earlier = History(earlier_counter, is_target[is_earlier], timing, first, boundary - 1)
        choice = choose(earlier, top, 1 if given else max_size, threads)
        later = History(counter, is_target, timing, boundary, last, given)
        rules, tried = (given, None) if given else (choice.rules, choice.tried)
        outcomes.append(TargetOutcome.of(each, later, rules, choice.best_single, len(earlier.incidents), tried))
    return Prediction(log, scope.window, timing, boundary, last, outcomes)


def _events_of(target: Target, log: EventLog) -> Flags:
    is_target = target.in_log(log)
    if is_target.any():
        return is_target
    if not len(log):
        raise EpimineError(why_no_events(log))
    if target.condition is not None:
        raise EpimineError(f"No event meets --target-where {target.name}.")
    mend = did_you_mean(target.name, log.type_names) or (
        " `epimine inspect` lists the types. For a value of another column, give --target-where COLUMN=VALUE."
    )
    raise EpimineError(f"The log has no event of the type {target.name!r}, which --target names.{mend}")


def timing_of(clock: Clock, horizon: Duration, quiet: Duration | None, min_lead: Duration) -> Timing:
    ticks = clock.ticks
    length = ticks(horizon, "--horizon")
    timing = Timing(length, length if quiet is None else ticks(quiet, "--quiet"), ticks(min_lead, "--min-lead"))
    if not timing.horizon:
        raise EpimineError("--horizon must be longer than 0: it is how far ahead an alert warns.")
    if timing.min_lead > timing.horizon:
        raise EpimineError(f"--min-lead {min_lead} is longer than --horizon {horizon}, so no alert could be right.")
    return timing


def split_of(split: Split, clock: Clock, options: ReadOptions) -> Fraction | int:
    """A user's split as a share of the log's time, or as a tick."""
    if share := re.fullmatch(r"(0?\.[0-9]{1,40}|0)|([0-9]{1,2}(?:\.[0-9]{1,40})?) ?%", str(split).strip()):
        return Fraction(share[1]) if share[1] else Fraction(share[2]) / 100
    try:
        return tick_at(split, "--split", clock, options)
    except EpimineError as error:
        raise EpimineError(f"{error} It may also be a share below 1, such as 0.7.") from error


def _split_tick(log: EventLog, split: Split, first: int, last: int) -> int:
    """The first tick of the later part."""
    place = split_of(split, log.clock, log.origin.options)
    if isinstance(place, Fraction):
        return first + math.ceil(place * (last - first))
    if not first <= place <= last:
        raise EpimineError(f"--split {split} is neither a share below 1 nor a time in the log, of {log.describe()}.")
    return place


def _check_parts(log: EventLog, timing: Timing, earlier_ticks: int | None, later_ticks: int) -> None:
    for part, ticks in (("earlier", earlier_ticks), ("later", later_ticks)):
        if ticks is not None and ticks <= timing.horizon:
            raise EpimineError(
                f"The {part} part of the log lasts {log.clock.describe(ticks)}, so no alert's --horizon of "
                f"{log.clock.describe(timing.horizon)} fits in it. Shorten the horizon, or move --split."
            )
