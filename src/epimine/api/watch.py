"""`watch`: alerts from a live log."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from epimine.alerts.checkpoint import Checkpoint
from epimine.alerts.feed import Feed
from epimine.alerts.model import Model, Rule, event_options, load_model
from epimine.alerts.targets import Target, columns_for, targets_of
from epimine.alerts.watcher import Watcher
from epimine.episodes import Episode, event, parse_all
from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock, Duration
from epimine.log.options import ReadOptions
from epimine.runtime.messages import counted, note, warn
from epimine.search.query import Names

Path = str | os.PathLike[str]

_TICK_IS_WHOLE_SECONDS = 0.02  # of silence, after which no more rows of the newest tick are expected
_NAMED_AT_ONCE = 20
_SECONDS_BETWEEN_COMPLAINTS = 5.0


def watch(source: Any = "-", **options: Any) -> Iterator[dict[str, Any]]:
    """Alerts as a log's rows arrive: dicts with time, group, episode, target (if any) and the events that matched.

    They are the alerts that `predict` scores. `source` is one path, "-" for standard input, a binary file, an iterator
    of bytes or a table. A bad row, or one that comes too late, is logged as a warning and left out.

    Parameters
    ----------
    model
        A file that `predict` saved. It gives the rules, their timing, and defaults for the options of `read`.
    episode, window, min_gap, max_gap
        Rules of your own, in place of a model.
    horizon, target, target_where, quiet
        As in `predict`: how long a rule is muted after an alert, and the incidents during which none is raised.
    follow
        Wait at the end of the file for more, and go on with the file that replaces it.
    lateness
        How long, in the log's time, events wait for stragglers.
    checkpoint
        A file to go on from, and to save to. An alert counts as delivered when the next is asked for.

    Other keywords are those of `read`.
    """
    return _rows_of(alert_tables(source, **options))


def _rows_of(tables: Iterator[pl.DataFrame]) -> Iterator[dict[str, Any]]:
    with closing(tables):  # type: ignore[type-var]
        for table in tables:
            yield from table.iter_rows(named=True)


def alert_tables(
    source: Any = "-",
    *,
    model: Path | None = None,
    episode: str | Episode | Iterable[str | Episode] | None = None,
    window: Duration | None = None,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    horizon: Duration | None = None,
    target: Names | None = None,
    target_where: Names | None = None,
    quiet: Duration | None = None,
    follow: bool = False,
    lateness: Duration = 0,
    checkpoint: Path | None = None,
    **reading: Any,
) -> Iterator[pl.DataFrame]:
    """The alerts of `watch` in tables, which is far quicker where there are many."""
    episodes, targets = parse_all([] if episode is None else episode), targets_of(target, target_where)
    if model is not None:
        if episodes or targets or any(given is not None for given in (window, min_gap, max_gap, horizon, quiet)):
            raise EpimineError(
                "--model holds the rules, their targets and their timing. Give it or --episode, not both."
            )
        rules = load_model(model)
        if not rules.rules:
            raise EpimineError(f"The model {os.fspath(model)} has no rules, so there is nothing to watch for.")
    elif not episodes:
        raise EpimineError("Say what to watch for, with --model FILE or --episode EPISODE.")
    elif window is None and any(each.size > 1 for each in episodes):
        raise EpimineError("--episode needs a --window, such as 5m, for an occurrence to fit in.")
    else:
        aims: list[Target | None] = [*targets] or [None]
        own = [Rule(each, aim) for each in episodes for aim in aims]
        rules = Model(own, "inf" if window is None else window, horizon, quiet)
    rules = replace(rules, rules=list(dict.fromkeys(rules.rules)))
    given = ReadOptions.of(**reading)
    options = ReadOptions(**asdict(given) | rules.reading | event_options(given))

    bad, late = _Complaints("bad"), _Complaints("late", " --lateness waits for such rows.")
    stray = _Complaints("stray")
    watcher = Watcher(
        rules,
        options,
        lateness=lateness,
        min_gap=min_gap,
        max_gap=max_gap,
        on_late=late.add,
        on_stray=lambda message: stray.add(1, message),
    )
    saved = None if checkpoint is None else Checkpoint(checkpoint, watcher, options)
    feed = Feed(
        source,
        options,
        follow=follow,
        position=saved.position if saved else None,
        keep_columns=columns_for(rules.targets),
        on_bad_row=lambda message: bad.add(1, message),
    )
    return _run(feed, watcher, saved, bad, late, stray)


def _run(
    feed: Feed, watcher: Watcher, saved: Checkpoint | None, bad: "_Complaints", *others: "_Complaints"
) -> Iterator[pl.DataFrame]:
    _load_kernels()
    events = alerts = 0
    position, is_saved = saved.position if saved else None, True
    lateness = watcher.lengths["--lateness"]
    tables: Iterator[pl.DataFrame] | None
    try:
        for arrival in _then_endless_silence(feed):
            if isinstance(arrival, tuple):
                batch, position = arrival
                events += len(batch.rows)
                tables = watcher.take(batch)
            else:
                # A date's seconds pass in silence too, but nothing tells how fast a plain number runs.
                patience = float(lateness) if watcher.clock.dated or not lateness else np.inf
                tables = watcher.flush() if watcher.room and arrival >= patience + _TICK_IS_WHOLE_SECONDS else None
            for table in tables or ():
                alerts += table.height
                yield table
            is_saved &= tables is None
            if saved and not is_saved and (saved.is_due or arrival == np.inf):
                saved.save(position)
                is_saved = True
            for complaints in (bad, *others):
                complaints.report()
        if bad.count and not events and position is None:
            raise EpimineError(f"No row can be read. The last: {bad.latest}")
    finally:
        left_out = "".join(
            f" Left out {counted(each.count, each.kind + ' row')}." for each in (bad, *others) if each.count
        )
        if events or left_out:
            (warn if left_out else note)(
                f"Read {counted(events, 'event')} and raised {counted(alerts, 'alert')}.{left_out}"
            )


def _then_endless_silence(feed: Feed) -> Iterator[Any]:
    yield from feed.arrivals()
    yield np.inf


def _load_kernels() -> None:
    """Raise one alert for nobody, so that the first real one does not wait for code to load."""
    watcher = Watcher(Model([Rule(event("A"), Target("B"))], 1, 1), ReadOptions(debounce="1"))
    batch = EventBatch(np.arange(2), pl.Series(["A", "B"]), None, np.arange(2), Clock())
    list(watcher.take(batch))
    watcher.machines.snapshot()


class _Complaints:
    """Rows left out. The first are named one by one, and a flood only now and then."""

    def __init__(self, kind: str, mend: str = "") -> None:
        self.kind, self._mend = kind, mend
        self.count = self._reported = 0
        self.latest, self._due = "", 0.0

    def add(self, count: int, message: str) -> None:
        self.count, self.latest = self.count + count, message
        if self.count - count < _NAMED_AT_ONCE:
            self._reported, self._due = self.count, time.monotonic() + _SECONDS_BETWEEN_COMPLAINTS
            rows = f"{count:,} {self.kind} rows" if count > 1 else f"a {self.kind} row"
            warn(f"Left out {rows}. {message}{self._mend}")

    def report(self) -> None:
        if self.count > self._reported and time.monotonic() >= self._due:
            self._reported, self._due = self.count, time.monotonic() + _SECONDS_BETWEEN_COMPLAINTS
            warn(f"Left out {self.count:,} {self.kind} rows so far. A recent one: {self.latest}")
