"""`predict` and `backtest`: rules that warn of a target event, scored on later data."""

from typing import Any

import polars as pl

from epimine.alerts.backtest import Split, run_backtest, split_of, timing_of
from epimine.alerts.outcome import Prediction
from epimine.alerts.targets import columns_for, targets_of
from epimine.api.inputs import Log, Question, keeping, preview
from epimine.api.options import Episodes, Path, Texts, public, with_parameters_of
from epimine.counting.measures import MINIMAL
from epimine.episodes import parse_all
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration
from epimine.runtime.files import check_target
from epimine.runtime.threads import thread_count
from epimine.search.options import TypeNames


@public
def backtest(
    log: Log,
    target: TypeNames | None = None,
    *,
    window: Duration,
    horizon: Duration,
    target_where: Texts | None = None,
    quiet: Duration | None = None,
    min_lead: Duration = 0,
    split: Split = 0.7,
    episode: Episodes | None = None,
    top: int = 10,
    max_size: int = 3,
    save: Path | None = None,
    threads: int | None = None,
) -> Prediction:
    """The whole outcome of `predict`, whose table is `.to_frame()`. The parameters are those of `predict`.

    `.comparison()` has the baselines, `.alerts()` and `.incidents()` the events behind the scores, and `.model` the
    rules for `watch`. `epimine.alerts.verdict.verdict` puts it into words.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> found = epimine.backtest(log, "Site down", window="5m", horizon="10m")
    >>> found.comparison().select("episode", "caught", "incidents").row(0)
    ('the rules together', 34, 34)
    """
    targets, threads = targets_of(target, target_where), thread_count(threads)
    if not targets:
        raise EpimineError("Say what to warn of, with --target TYPE or --target-where COLUMN=VALUE.")
    top, max_size = whole_number(top, "--top"), whole_number(max_size, "--max-size")
    given = [] if episode is None else list(dict.fromkeys(parse_all(episode)))
    known = preview(log)
    timing_of(known.clock, horizon, quiet, min_lead)
    split_of(split, known.clock, known.options)
    if save is not None:
        check_target(save, "--save", known.files)

    question = Question(window, MINIMAL, episodes=given)
    for rule in given:
        question.scope_on(known.clock).check_deadline(rule)

    log, scope = question.load(keeping(log, columns_for(targets)), known)
    timing = timing_of(log.clock, horizon, quiet, min_lead)
    prediction = run_backtest(
        log, targets, scope, timing, split, given=given, top=top, max_size=max_size, threads=threads
    )
    if save is not None:
        prediction.model.save(save)
    return prediction


@with_parameters_of(backtest)
def predict(*arguments: Any, **options: Any) -> pl.DataFrame:
    """Single, serial and parallel rules that warn of each target, best first.

    Rules are chosen and ordered on the earlier part of the log, and every score comes from the later part. The table
    is empty if nothing beats chance. Its columns are episode, target, alerts, precision, recall, lift and lead_time,
    then the counts and 95% intervals behind them and false_alerts_per_day. `backtest` gives the baselines too.

    Parameters
    ----------
    log
        From `read` or `scan`.
    target, target_where
        The types to warn of, and conditions such as "severity=critical" on a column. `read` must keep it.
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
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> found = epimine.predict(log, "Site down", window="5m", horizon="10m")
    >>> found.select("episode", "hits", "alerts").row(0)
    ('Generator failed', 34, 39)
    """
    return backtest(*arguments, **options).to_frame()
