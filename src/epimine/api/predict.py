"""`predict`: rules that warn of a target event, scored on later data."""

import math
import os
import re
from collections.abc import Iterable
from datetime import date
from fractions import Fraction

import polars as pl

from epimine.alerts.choosing import choose
from epimine.alerts.history import History, Timing
from epimine.alerts.model import reading_of, save_model
from epimine.alerts.outcome import Prediction, TargetOutcome
from epimine.alerts.targets import Target, targets_of
from epimine.api.inputs import require_log
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import MINIMAL
from epimine.counting.scope import Scope
from epimine.episodes import Episode, parse_all
from epimine.errors import EpimineError, did_you_mean, whole_number
from epimine.log.clock import Duration
from epimine.log.eventlog import EventLog
from epimine.reading.times.moments import tick_at
from epimine.runtime.arrays import Flags
from epimine.runtime.files import check_target
from epimine.runtime.threads import thread_count
from epimine.search.options import TypeNames
from epimine.search.query import warn_of_absent

Split = float | str | date


def predict(
    log: EventLog,
    target: TypeNames | None = None,
    *,
    window: Duration,
    horizon: Duration,
    target_where: TypeNames | None = None,
    quiet: Duration | None = None,
    min_lead: Duration = 0,
    split: Split = 0.7,
    episode: str | Episode | Iterable[str | Episode] | None = None,
    top: int = 10,
    max_size: int = 3,
    save: str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Single, serial and parallel rules that warn of each target, best first.

    Rules are chosen and ordered on the earlier part of the log, and every score comes from the later part. The table
    is empty if nothing beats chance. Its columns are episode, target, alerts, precision, recall, lift and lead_time,
    then the counts and 95% intervals behind them and false_alerts_per_day. `backtest` gives the baselines too.

    Parameters
    ----------
    target, target_where
        The types to warn of, and conditions such as "severity=critical" on a column that `read` kept.
    window
        A rule's occurrence lasts less than this.
    horizon, min_lead
        An alert is right if an incident follows at most and at least this much later. A rule that has alerted is
        muted for one horizon.
    quiet
        A target event starts a new incident only after this long without one. The default is the horizon.
    split
        Where the later part begins: a share of the log's time below 1, or a time.
    episode
        Rules of your own to score, in place of chosen ones.
    top, max_size
        The most rules for each target, and the most events in one.
    save
        A file for the rules, which `watch` takes as its model.
    """
    prediction = backtest(
        log,
        target,
        window=window,
        horizon=horizon,
        target_where=target_where,
        quiet=quiet,
        min_lead=min_lead,
        split=split,
        episode=episode,
        top=top,
        max_size=max_size,
        threads=threads,
    )
    if save is not None:
        save_rules(prediction, save)
    return prediction.to_frame()


def backtest(
    log: EventLog,
    target: TypeNames | None = None,
    *,
    window: Duration,
    horizon: Duration,
    target_where: TypeNames | None = None,
    quiet: Duration | None = None,
    min_lead: Duration = 0,
    split: Split = 0.7,
    episode: str | Episode | Iterable[str | Episode] | None = None,
    top: int = 10,
    max_size: int = 3,
    threads: int | None = None,
) -> Prediction:
    """The whole outcome of `predict`: rules, baselines, alerts and incidents. `alerts.verdict.verdict` words it."""
    log, targets, threads = require_log(log), targets_of(target, target_where), thread_count(threads)
    if not targets:
        raise EpimineError("Say what to warn of, with --target TYPE or --target-where COLUMN=VALUE.")
    marks = [_events_of(each, log) for each in targets]
    top, max_size = whole_number(top, "--top"), whole_number(max_size, "--max-size")
    scope, timing = Scope.of_log(log, window, MINIMAL), _timing(log, horizon, quiet, min_lead)
    given = [] if episode is None else list(dict.fromkeys(parse_all(episode)))
    for rule in given:
        scope.check(rule, log.ties)
    warn_of_absent((name for rule in given for name in rule.types), log.type_names)

    assert scope.span  # each target has an event
    first = scope.span[0] if log.start is None else log.start
    last = scope.span[1] if log.end is None else log.end - 1
    boundary = _split_tick(log, split, first, last)
    _check_parts(log, timing, boundary - first if not given else None, last + 1 - boundary)
    is_earlier = log.times < boundary
    earlier_counter, counter = LogCounter(log.where(is_earlier), scope, threads), LogCounter(log, scope, threads)

    outcomes = []
    for each, is_target in zip(targets, marks, strict=True):
        earlier = History(earlier_counter, is_target[is_earlier], timing, first, boundary - 1)
        choice = choose(earlier, top, 1 if given else max_size, threads)
        later = History(counter, is_target, timing, boundary, last)
        rules, tried = (given, None) if given else (choice.rules, choice.tried)
        outcomes.append(TargetOutcome.of(each, later, rules, choice.best_single, len(earlier.incidents), tried))
    return Prediction(log, scope.window, timing, boundary, last, outcomes)


def save_rules(prediction: Prediction, path: str | os.PathLike[str]) -> None:
    """Write the rules as a model, with the options that read the log."""
    check_target(path, "--save", prediction.log.origin.sources)
    save_model(prediction.model(reading_of(prediction.log)), path)


def _events_of(target: Target, log: EventLog) -> Flags:
    is_target = target.in_log(log)
    if is_target.any():
        return is_target
    if target.condition is not None:
        raise EpimineError(f"No event meets --target-where {target.name}.")
    mend = did_you_mean(target.name, log.type_names) or " `epimine inspect` lists the types."
    raise EpimineError(f"The log has no event of the type {target.name!r}, which --target names.{mend}")


def _timing(log: EventLog, horizon: Duration, quiet: Duration | None, min_lead: Duration) -> Timing:
    ticks = log.clock.ticks
    length = ticks(horizon, "--horizon")
    timing = Timing(length, length if quiet is None else ticks(quiet, "--quiet"), ticks(min_lead, "--min-lead"))
    if not timing.horizon:
        raise EpimineError("--horizon must be longer than 0: it is how far ahead an alert warns.")
    if timing.min_lead > timing.horizon:
        raise EpimineError(f"--min-lead {min_lead} is longer than --horizon {horizon}, so no alert could be right.")
    return timing


def _split_tick(log: EventLog, split: Split, first: int, last: int) -> int:
    """The first tick of the later part."""
    if share := re.fullmatch(r"(0?\.[0-9]{1,40}|0)|([0-9]{1,2}(?:\.[0-9]{1,40})?) ?%", str(split).strip()):
        return first + math.ceil((Fraction(share[1]) if share[1] else Fraction(share[2]) / 100) * (last - first))
    try:
        tick = tick_at(split, "--split", log.clock, log.origin.options)
    except EpimineError as error:
        raise EpimineError(f"{error} It may also be a share below 1, such as 0.7.") from error
    if not first <= tick <= last:
        raise EpimineError(f"--split {split} is neither a share below 1 nor a time in the log, of {log.describe()}.")
    return tick


def _check_parts(log: EventLog, timing: Timing, earlier_ticks: int | None, later_ticks: int) -> None:
    for part, ticks in (("earlier", earlier_ticks), ("later", later_ticks)):
        if ticks is not None and ticks <= timing.horizon:
            raise EpimineError(
                f"The {part} part of the log lasts {log.clock.describe(ticks)}, so no alert's --horizon of "
                f"{log.clock.describe(timing.horizon)} fits in it. Shorten the horizon, or move --split."
            )
