"""`features` and `compare`: each group as a case."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from epimine.api.inputs import Log, Question, keeping, preview
from epimine.api.options import Episodes, Moment, public, with_parameters_of
from epimine.cases import classes
from epimine.cases.comparison import Comparison, compare_classes
from epimine.cases.features import Window, feature_table
from epimine.counting.measures import GROUPS, Measure, MeasureName
from epimine.episodes import Episode, parse_all
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration, as_typed
from epimine.log.eventlog import EventLog
from epimine.reading.conditions import Condition, parse_condition
from epimine.reading.sources import list_sources
from epimine.reading.times.moments import moment
from epimine.runtime.messages import note, silenced
from epimine.runtime.threads import thread_count

Windows = Duration | Iterable[Duration]


@public
def features(
    log: Log,
    episode: Episodes,
    *,
    window: Windows,
    measure: MeasureName = GROUPS.name,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """The support of each episode in each group: a table to join to outcomes, or to give to a model.

    Every group has a row. The columns are group and one for each episode, named by its text. Each group is a finished
    case, so an absence at either end of a pattern counts whether or not the log reaches its deadline.

    Parameters
    ----------
    log
        From `read` or `scan`.
    episode
        One episode or several, of any shape or pattern.
    window
        One window or several. With several, each episode has a column for each, named like "A -> B @ 5m".
    measure
        What a support counts. The default gives 1 if the group holds the episode, and 0 if not.
    min_gap, max_gap, threads
        As in `mine`.

    Examples
    --------
    >>> log = epimine.read({"case": [1, 1, 2, 2], "time": [1, 2, 1, 9], "event": ["A", "B", "A", "B"]}, by="case")
    >>> epimine.features(log, "A -> B", window=[5, "inf"]).to_dict(as_series=False)
    {'group': ['1', '2'], 'A -> B @ 5': [1, 0], 'A -> B @ inf': [1, 1]}
    """
    episodes, threads = list(dict.fromkeys(parse_all(episode))), thread_count(threads)
    log, windows = _load(log, window, measure, min_gap, max_gap, episodes)
    return feature_table(log, episodes, windows, threads)


@public
def comparison(
    log: Log,
    *,
    window: Windows,
    label: str | None = None,
    labels: Any = None,
    at: Moment | None = None,
    top: int = 10,
    max_size: int = 3,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """The whole outcome of `compare`, whose table is `.to_frame()`. The parameters are those of `compare`.

    `.scores` has the AUC and F1 on the groups kept out, `.verdict()` puts them into words, and `.groups` says of each
    group which class it is in and whether it was kept out.

    Examples
    --------
    >>> log = epimine.read("examples/orders.csv", by="order", keep_columns="outcome")
    >>> found = epimine.comparison(log, label="outcome=returned", window=["3d", "inf"])
    >>> found.scores.order_helps, found.groups["kept_out"].sum()
    (True, 180)
    """
    top, max_size = whole_number(top, "--top"), whole_number(max_size, "--max-size")
    seed, threads = whole_number(seed, "--seed", 0), thread_count(threads)
    condition = _condition_of(label, labels, at)
    if at is not None:
        known = preview(log)
        moment(at, "--at", known.clock, known.options)
    if condition is not None and labels is None:
        log = keeping(log, [condition.column])
    elif condition is not None:
        list_sources(labels)  # a file that is missing must not wait for the log
    log, windows = _load(log, window, GROUPS)
    if not len(log):
        raise EpimineError("The log has no events, so there are no groups to compare.")
    if log.group_names[0] is None:
        raise EpimineError("The log has no groups to compare. Make some with --by, --period or --session-gap.")
    if at is not None:
        found = classes.by_time(log, at)
    elif condition is None:
        found = classes.by_mapping(log, labels)
    elif labels is None:
        found = classes.by_condition(log, condition)
    else:
        found = classes.by_table(log, labels, condition)
    return compare_classes(log, found, windows, top=top, max_size=max_size, seed=seed, threads=threads)


@with_parameters_of(comparison)
def compare(*arguments: Any, **options: Any) -> pl.DataFrame:
    """The few episodes that tell two classes of groups apart, best first, and none a copy of another.

    The columns are episode, window, rate and other_rate (the shares of each class that hold it), surprise (corrected
    for all that could be tried, and at least 2) and gain (the share of the doubt about a group's class that the row
    removes, after those above it). Rows are chosen and measured on 70% of the groups. The scores on the rest are
    given as notes, and by `comparison`.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window
        One window or several. Each row has the one at which it tells most.
    label
        The first class is the groups with a row that meets this condition, such as "outcome=lost". `read` must keep
        the column. If it is an `event` column, a group's events from that row on are left out.
    labels
        With `label`, a file or a table that has its column and the `by` columns. Alone, a mapping from each group to
        whether it is in the first class. Groups that have no label are left out.
    at
        The first class is the groups that begin at or after this time.
    top, max_size
        The most rows, and the most steps in one.
    seed
        It draws the groups that are kept out.
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> log = epimine.read("examples/orders.csv", by="order", keep_columns="outcome")
    >>> epimine.compare(log, label="outcome=returned", window=["3d", "inf"]).select("episode", "window").row(0)
    ('Packed -> Address changed', 'inf')
    """
    found = comparison(*arguments, **options)
    for sentence in found.verdict():
        note(sentence)
    return found.to_frame()


def window_texts(window: Windows) -> list[str]:
    is_several = isinstance(window, Iterable) and not isinstance(window, str | bytes)
    texts = [as_typed(each).strip() for each in (window if is_several else [window])]  # type: ignore[union-attr]
    if not texts:
        raise EpimineError("--window needs at least one duration.")
    return list(dict.fromkeys(texts))


def _load(
    log: Log,
    window: Windows,
    measure: Measure | str,
    min_gap: Duration | None = None,
    max_gap: Duration | None = None,
    episodes: Sequence[Episode] = (),
) -> tuple[EventLog, list[Window]]:
    """Every window is checked before the log is read."""
    known = preview(log)
    first, *others = [Question(text, measure, min_gap, max_gap, episodes) for text in window_texts(window)]
    for question in others:
        question.check(known)
    log, scope = first.load(log, known)
    with silenced():  # the first has warned of the types that the log lacks
        more = [Window(str(question.window), question.load(log)[1]) for question in others]
    return log, [Window(str(first.window), scope), *more]


def _condition_of(label: str | None, labels: Any, at: Moment | None) -> Condition | None:
    """Refuse any mix of options that does not name the first class in exactly one way."""
    is_mapping = isinstance(labels, Mapping) or (hasattr(labels, "items") and getattr(labels, "ndim", None) == 1)
    if at is not None and (label is not None or labels is not None):
        raise EpimineError("--at and --label each say which groups are the first class. Give only one of them.")
    if label is None:
        if at is None and labels is None:
            raise EpimineError("Say which groups are the first class, with --label COLUMN=VALUE or --at TIME.")
        if at is None and not is_mapping:
            table = "A table of --labels also needs --label COLUMN=VALUE, which picks the first class."
            is_list = isinstance(labels, list | tuple | np.ndarray | pl.Series)
            raise EpimineError("--labels must name its groups: give a mapping, not a list." if is_list else table)
        return None
    if is_mapping:
        raise EpimineError("--labels maps groups to classes, so leave out --label. With it, give a file or a table.")
    return parse_condition(str(label), "--label")
