"""Which class each group is in: by a condition on its rows, a table of labels, a mapping, or its first time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog
from epimine.log.events import SortedEvents
from epimine.log.options import ReadOptions
from epimine.reading.columns import no_such_column, same_name
from epimine.reading.conditions import Bins, Condition
from epimine.reading.naming import GROUP_JOINER, column_text
from epimine.reading.reader import Reader
from epimine.reading.text import shown
from epimine.reading.times.moments import tick_at
from epimine.runtime.arrays import Flags, Longs
from epimine.runtime.messages import counted, warn

FEWEST_IN_A_CLASS = 10


@dataclass(frozen=True)
class Cases:
    """Groups, each in the first class or in the other. A case may have no events, and then is no group of `events`."""

    events: SortedEvents
    case_of_group: Longs  # rising
    is_first: Flags  # for each case

    def __len__(self) -> int:
        return len(self.is_first)

    def where(self, chosen: Flags) -> "Cases":
        has_events = chosen[self.case_of_group]
        events = self.events.take(np.repeat(has_events, np.diff(self.events.group_starts)))
        return Cases(events, (np.cumsum(chosen) - 1)[self.case_of_group[has_events]], self.is_first[chosen])


@dataclass(frozen=True)
class Classes:
    cases: Cases
    names: pl.Series  # of the cases
    first: str  # completes "the groups …"


def by_condition(log: EventLog, condition: Condition) -> Classes:
    """If the condition is on the type, the event that meets it would give the class away, and so would what follows."""
    options = log.origin.options
    type_columns = {name for schema in log.origin.schemas for name in schema.event}
    type_columns |= {Bins.parse(text).column for text in options.bins or ()}
    is_on_type = any(same_name(condition.column, name) for name in type_columns)
    if is_on_type and len(type_columns) == 1 and log.kept is None and not (options.templates or options.bins):
        meets = condition.met_by(pl.Series(log.type_names, dtype=pl.String), options.decimal_mark)[log.types]
    else:
        meets = log.events_meeting(condition.column, lambda texts: condition.met_by(texts, options.decimal_mark))
    groups, places = np.unique(log.groups_of(np.flatnonzero(meets)), return_index=True)
    is_first = np.zeros(log.group_count, bool)
    is_first[groups] = True
    first = f"with {condition}"
    if not is_on_type:
        return _checked(Classes(Cases(log, np.arange(log.group_count), is_first), log.group_names, first))
    # Simultaneous events have no order, so none of them comes before the one that meets the condition.
    order = log.times if log.ties == "unordered" else np.arange(len(log))
    cuts = np.zeros(log.group_count, np.int64)
    cuts[groups] = order[np.flatnonzero(meets)[places]]
    members = log.group_numbers()
    stays = ~is_first[members] | (order < cuts[members])
    cases = Cases(log.take(stays), np.flatnonzero(stays[log.group_starts[:-1]]), is_first)
    return _checked(Classes(cases, log.group_names, f"{first} (each cut at that event)"))


def by_table(log: EventLog, source: Any, condition: Condition) -> Classes:
    """A table that names only groups of the first class is a list of them, so the rest are the other class."""
    rows = _label_rows(log, source, condition.column)
    if condition.value:
        rows = rows.filter(pl.col("value") != "")
    labels = rows.with_columns(is_first=condition.met_by(rows["value"], log.origin.options.decimal_mark))
    return _by_names(log, labels, f"with {condition}", lists_first_class=bool(labels["is_first"].all()))


def by_mapping(log: EventLog, mapping: Mapping[Any, Any]) -> Classes:
    items = [(key, value) for key, value in mapping.items() if not _is_missing(value)]
    for key, value in items:
        if not isinstance(value, bool | int | float | np.bool_ | np.number) or value not in (0, 1):
            raise EpimineError(f"--labels must map each group to True or False, but {shown(key)} has {value!r}.")
    keys = [key if isinstance(key, tuple) else (key,) for key, _ in items]
    if len({len(key) for key in keys}) > 1:
        raise EpimineError("Each key of --labels needs one part for each column of --by, but their lengths differ.")
    parts = [column_text(pl.Series("key", part, strict=False).to_frame(), "key") for part in zip(*keys, strict=True)]
    names = pl.select(pl.concat_str(parts, separator=GROUP_JOINER)).to_series() if parts else pl.Series(dtype=pl.String)
    is_first = pl.Series([bool(value) for _, value in items], dtype=pl.Boolean)
    labels = pl.DataFrame({"group": names, "value": is_first.cast(pl.String), "is_first": is_first})
    return _by_names(log, labels, "labelled true", lists_first_class=False)


def by_time(log: EventLog, at: object) -> Classes:
    tick = tick_at(at, "--at", log.clock, log.origin.options)
    firsts, lasts = log.first_and_last_times()
    spanning = int(np.count_nonzero((firsts < tick) & (lasts >= tick)))
    if 2 * spanning > log.group_count:
        raise EpimineError(
            f"{spanning:,} of {counted(log.group_count, 'group')} have events on both sides of --at {shown(at)}. "
            "Cut them into shorter cases with --period or --session-gap, as in --period 1d."
        )
    cases = Cases(log, np.arange(log.group_count), firsts >= tick)
    return _checked(Classes(cases, log.group_names, f"that begin at or after {at}"))


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _label_rows(log: EventLog, source: Any, column: str) -> pl.DataFrame:
    """The group and the value of each row. The log's own reader names the groups, so that they are spelt alike."""
    by = log.origin.options.by or [name for schema in log.origin.schemas[:1] for name in schema.by]
    if not by:
        raise EpimineError("--labels needs the column that names the groups. Give it with --by for the log.")
    wanted = [*by, column]
    # The reader must have a type that is not empty, and the wanted columns joined are one.
    options = ReadOptions(by=by, event=wanted, encoding=log.origin.options.encoding)
    reader = Reader(source, options, need_time=False, keep_columns=[column], may_lack=wanted)
    pieces = [pl.DataFrame(schema={"group": pl.String, "value": pl.String})]
    for batch in reader:
        if reader.lacking:
            schema = reader.origin.schemas[-1]
            option = "--label" if reader.lacking[0] == column else "--by"
            raise no_such_column(schema.source, option, reader.lacking[:1], schema.columns, schema.separator)
        assert batch.columns is not None
        pieces.append(pl.DataFrame({"group": batch.groups, "value": batch.columns[column]}).cast(pl.String))
    return pl.concat(pieces)


def _by_names(log: EventLog, labels: pl.DataFrame, first: str, lists_first_class: bool) -> Classes:
    """`labels` has the columns group, value and is_first."""
    verdicts = labels.unique(["group", "is_first"], keep="first", maintain_order=True)
    contradictions = verdicts.filter(pl.col("group").is_duplicated() & pl.col("group").is_in(log.group_names.implode()))
    if contradictions.height:
        name, others = contradictions["group"][0], contradictions.height // 2 - 1
        one, other = contradictions.filter(pl.col("group") == name)["value"]
        more = f", as do those of {counted(others, 'other group')}" if others else ""
        raise EpimineError(
            f"The rows of --labels for the group {shown(name)} contradict each other{more}: "
            f"one has {shown(one)} and one {shown(other)}. Keep one row for each group."
        )
    known = log.group_names.to_frame("group").join(verdicts, "group", "left", maintain_order="left")["is_first"]
    if known.null_count() == len(known):
        has = f"It has {shown(labels['group'][0])}" if labels.height else "It has no labels"
        raise EpimineError(
            f"--labels matches no group of the log. {has}, where the log has groups such as "
            f"{shown(log.group_names[0])}. Check --by, and that both spell the groups alike."
        )
    is_known = np.ones(len(known), bool) if lists_first_class else known.is_not_null().to_numpy()
    if lists_first_class and known.null_count():
        warn(f"--labels names only groups {first}, so the other {known.null_count():,} are the other class.")
    elif known.null_count():
        warn(f"Left out {counted(known.null_count(), 'group')} that --labels lacks.")
    cases = Cases(log, np.arange(log.group_count), known.fill_null(False).to_numpy()).where(is_known)
    return _checked(Classes(cases, log.group_names.filter(is_known), first))


def _checked(classes: Classes) -> Classes:
    total, firsts = len(classes.cases), int(classes.cases.is_first.sum())
    if firsts in (0, total):
        raise EpimineError(
            f"There is only one class: {'all' if firsts else 'none'} of the {total:,} are groups {classes.first}. "
            "A comparison needs groups of both kinds."
        )
    if min(firsts, total - firsts) < FEWEST_IN_A_CLASS:
        raise EpimineError(
            f"A class is too small to compare: there are {counted(firsts, 'group')} {classes.first}, and "
            f"{counted(total - firsts, 'other')}. Each class needs at least {FEWEST_IN_A_CLASS} groups. "
            "--period or --session-gap cuts long groups into more cases."
        )
    return classes
