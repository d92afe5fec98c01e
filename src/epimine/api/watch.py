"""`watch`: alerts from a live log."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from epimine.alerts.model import Model, Rule, rules_of_record
from epimine.alerts.targets import Target, columns_for, targets_of
from epimine.api.options import Episodes, Path, ReadKeywords, Texts, only, public, with_parameters_of
from epimine.causality.model import CauseModel, causes_of_record
from epimine.causality.watcher import CascadeWatcher, live_options, load_cascade_kernels
from epimine.episodes import parse_all
from epimine.errors import EpimineError, whole_number
from epimine.keywords import flag_of
from epimine.live.feed import LiveInput
from epimine.live.loop import follow_log
from epimine.live.rule_watcher import RuleWatcher, load_kernels
from epimine.log.clock import Duration
from epimine.log.options import ReadOptions
from epimine.runtime.model_files import CAUSES_FORMAT, RULES_FORMAT, read_model
from epimine.search.options import TypeNames


@public
def alert_tables(
    source: Any = "-",
    *,
    model: Model | CauseModel | Path | None = None,
    episode: Episodes | None = None,
    window: Duration | None = None,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    horizon: Duration | None = None,
    target: TypeNames | None = None,
    target_where: Texts | None = None,
    quiet: Duration | None = None,
    min_events: int | None = None,
    follow: bool = False,
    lateness: Duration = 0,
    checkpoint: Path | None = None,
    stop: threading.Event | None = None,
    **reading: Unpack[ReadKeywords],
) -> Generator[pl.DataFrame, None, None]:
    """The alerts of `watch` in tables, which is far quicker where there are many.

    The parameters are those of `watch`.

    Examples
    --------
    >>> rows = {"time": [1, 2, 7, 9], "event": ["A", "B", "A", "B"]}
    >>> sum(len(table) for table in epimine.alert_tables(rows, episode="A -> B", window=3))
    2
    """
    own_options = {
        "episode": episode,
        "window": window,
        "min_gap": min_gap,
        "max_gap": max_gap,
        "horizon": horizon,
        "target": target,
        "target_where": target_where,
        "quiet": quiet,
    }
    saved = (
        None
        if model is None
        else _model_of(model, [name for name, value in own_options.items() if value not in (None, [])])
    )
    given = ReadOptions(**only(ReadKeywords, reading))
    if isinstance(saved, CauseModel):
        least = 2 if min_events is None else whole_number(min_events, "--min-events")
        may_lack = () if given.event else saved.reading.get("event", ())
        log = LiveInput(source, live_options(saved, given), follow, [], may_lack=may_lack)
        watcher = partial(CascadeWatcher, saved, min_events=least, lateness=lateness)
        tables = follow_log(log, watcher, lateness=lateness, checkpoint=checkpoint, stop=stop)
        load_cascade_kernels(saved)
        return tables
    if min_events is not None:
        raise EpimineError("--min-events is the size of a cascade. It needs --model from `epimine causes --save`.")
    rules = saved or _own_rules(episode, targets_of(target, target_where), window, horizon, quiet)
    rules = replace(rules, rules=list(dict.fromkeys(rules.rules)))
    columns = columns_for(rules.targets)
    # A model may have been learnt from several files, of which the live log is one.
    learnt_columns = columns if given.event else [*rules.reading.get("event", ()), *columns]
    options = ReadOptions(**rules.reading | given.given)
    log = LiveInput(source, options, follow, columns, may_lack=() if model is None else learnt_columns)
    watcher_for = partial(RuleWatcher, rules, min_gap=min_gap, max_gap=max_gap)
    tables = follow_log(log, watcher_for, lateness=lateness, checkpoint=checkpoint, stop=stop)
    load_kernels(for_patterns=any(rule.episode.is_pattern for rule in rules.rules))
    return tables


@with_parameters_of(alert_tables)
def watch(*arguments: Any, **options: Any) -> Iterator[dict[str, Any]]:
    """Alerts as a log's rows arrive: dicts with time, group, episode, target (if any) and the events that matched.

    They are the alerts that `predict` scores. A bad row, or one that comes too late, is logged as a warning and left
    out.

    Parameters
    ----------
    source
        One path, "-" for standard input, a binary file, an iterator of bytes or a table.
    model
        A `Model` or its file, which gives the rules, their timing, and defaults for the options of `read`. With a
        `CauseModel` or its file, the dicts have the columns of `cascades` and a state, "open" or "closed".
    episode, window, min_gap, max_gap
        Rules of your own, in place of a model.
    horizon, target, target_where, quiet
        As in `predict`: how long a rule is muted after an alert, and the incidents during which none is raised.
    min_events
        With a model of causes, a cascade opens when it has this many events. The default is 2.
    follow
        Wait at the end of the file for more, and go on through its rotations.
    lateness
        How long, in the log's time, events wait for stragglers.
    checkpoint
        A file to go on from, and to save to. An alert counts as delivered when the next is asked for.
    stop
        A `threading.Event`. Once it is set, the alerts end with the rows in hand, and the checkpoint is saved.
    **reading
        As in `read`.

    Examples
    --------
    >>> rows = {"time": [1, 2, 7, 9], "event": ["A", "B", "A", "B"]}
    >>> [alert["time"] for alert in epimine.watch(rows, episode="A -> B", window=3)]
    [2, 9]
    """
    return _rows_of(alert_tables(*arguments, **options))


def _rows_of(tables: Generator[pl.DataFrame, None, None]) -> Iterator[dict[str, Any]]:
    with closing(tables):
        for table in tables:
            yield from table.iter_rows(named=True)


def _model_of(given: Model | CauseModel | Path, own_options: list[str]) -> Model | CauseModel:
    if own_options:
        flags = " and ".join(map(flag_of, own_options))
        raise EpimineError(f"--model holds what to watch for, and its timing. Give it or {flags}, not both.")
    if isinstance(given, Model | CauseModel):
        model = given
    else:
        record = read_model(given, [RULES_FORMAT, CAUSES_FORMAT])
        model = (causes_of_record if record["format"] == CAUSES_FORMAT else rules_of_record)(given, record)
    if isinstance(model, Model) and not model.rules:
        name = "The model" if isinstance(given, Model | CauseModel) else f"The model {os.fspath(given)}"
        raise EpimineError(f"{name} has no rules, so there is nothing to watch for.")
    return model


def _own_rules(
    episode: Episodes | None,
    targets: list[Target],
    window: Duration | None,
    horizon: Duration | None,
    quiet: Duration | None,
) -> Model:
    episodes = parse_all([] if episode is None else episode)
    if not episodes:
        raise EpimineError("Say what to watch for, with --model FILE or --episode EPISODE.")
    if window is None and any(each.size > 1 for each in episodes):
        raise EpimineError("--episode needs a --window, such as 5m, for an occurrence to fit in.")
    aims: list[Target | None] = [*targets] or [None]
    rules = [Rule(each, aim) for each in episodes for aim in aims]
    return Model(rules, "inf" if window is None else window, horizon, quiet)
