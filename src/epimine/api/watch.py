"""`watch`: alerts from a live log."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from epimine.alerts.model import Model, Rule
from epimine.alerts.targets import Target, columns_for, targets_of
from epimine.api.options import Episodes, Path, ReadKeywords, Texts, only, public, with_parameters_of
from epimine.episodes import parse_all
from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.live.feed import LiveInput
from epimine.live.loop import follow_log
from epimine.live.rule_watcher import RuleWatcher, load_kernels
from epimine.log.clock import Duration
from epimine.log.options import ReadOptions
from epimine.search.options import TypeNames


@public
def alert_tables(
    source: Any = "-",
    *,
    model: Model | Path | None = None,
    episode: Episodes | None = None,
    window: Duration | None = None,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    horizon: Duration | None = None,
    target: TypeNames | None = None,
    target_where: Texts | None = None,
    quiet: Duration | None = None,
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
    if model is None:
        rules = _own_rules(episode, targets_of(target, target_where), window, horizon, quiet)
    else:
        rules = _model_rules(model, [name for name, value in own_options.items() if value not in (None, [])])
    rules = replace(rules, rules=list(dict.fromkeys(rules.rules)))
    given = ReadOptions(**only(ReadKeywords, reading)).given
    columns = columns_for(rules.targets)
    # A model may have been learnt from several files, of which the live log is one.
    learnt_columns = columns if "event" in given else [*rules.reading.get("event", ()), *columns]
    options = ReadOptions(**rules.reading | given)
    log = LiveInput(source, options, follow, columns, may_lack=() if model is None else learnt_columns)
    watcher_for = partial(RuleWatcher, rules, min_gap=min_gap, max_gap=max_gap)
    tables = follow_log(log, watcher_for, lateness=lateness, checkpoint=checkpoint, stop=stop)
    load_kernels()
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
        A `Model`, or its file. It gives the rules, their timing, and defaults for the options of `read`.
    episode, window, min_gap, max_gap
        Rules of your own, in place of a model.
    horizon, target, target_where, quiet
        As in `predict`: how long a rule is muted after an alert, and the incidents during which none is raised.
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


def _model_rules(given: Model | Path, own_options: list[str]) -> Model:
    if own_options:
        flags = " and ".join(map(flag_of, own_options))
        raise EpimineError(f"--model holds the rules, their targets and their timing. Give it or {flags}, not both.")
    model = given if isinstance(given, Model) else Model.load(given)
    if not model.rules:
        name = "The model" if isinstance(given, Model) else f"The model {os.fspath(given)}"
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
