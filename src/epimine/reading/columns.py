"""Which columns hold the time, the type and the group: as the user names them, or as the header makes plain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.table import Request, Roles, Table
from epimine.reading.text import ENCODING_MEND, UNDECODED, shown, tidy_one

_TIME_WORDS = {"time", "timestamp", "datetime", "date", "ts", "t", "when", "epoch", "tick", "created", "occurred"}
# `response_time` is a length, and `birth_date` describes something else: they raise doubt but are never chosen.
_PLAIN_TIME_WORDS = _TIME_WORDS | {"event", "alarm", "log", "start", "complete", "stamp", "at", "on", "utc", "local"}
_PLAIN_TIME_WORDS |= {"unix", "s", "ms", "us", "ns"}
# These name a time where no other column can be one.
_COUNTER_WORDS = {"second", "seconds", "sec", "secs", "minute", "minutes", "hour", "hours", "day", "days", "year"}
_COUNTER_WORDS |= {"millis", "milliseconds", "clock", "elapsed", "ticks", "timestep", "step", "position", "pos", "in"}
_EVENT_WORDS = {"event", "type", "alarm", "alert", "activity", "action", "error", "fault", "code", "message", "msg"}
# Likewise `event_id`, which may number the rows, and `device_type`.
_PLAIN_EVENT_WORDS = _EVENT_WORDS | {"name", "text"}
_GROUP_WORDS = {"case", "trace", "session", "visit", "visitor", "user", "customer", "patient", "group"}
_GROUP_WORDS |= {"device", "machine", "turbine", "asset", "site", "host", "node"}
_PLAIN_GROUP_WORDS = _GROUP_WORDS | {"id", "name", "num", "number", "no", "concept"}
_MOST_LISTED = 40


@dataclass(frozen=True)
class ChosenColumns:
    """The columns of one source that are read."""

    roles: Roles
    found: dict[str, str]  # the source's column for each name that the user gave and that it has
    guessed: tuple[str, ...]  # as flags, such as "--time 'ts'"
    unless_dates: str | None = None  # the error if the times are not dates, where nothing else says that they are times

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.roles.time, *self.roles.event, *self.roles.by, *self.found.values()]))


def choose(table: Table, request: Request, others: Sequence[str], taken: Sequence[str] = ()) -> ChosenColumns:
    """The columns to read. `others` are names that the user gave for other ends than the three roles.

    Those of them that are `taken`, such as the column of ends, are never guessed to have a role.
    """
    options = request.options
    named = Roles((options.time or ()) if request.need_time else (), options.event or (), options.by or ())
    found = {}
    for name in (*named.time, *named.event, *named.by, *others):
        matches = _matches(name, table.columns)
        if len(matches) > 1:
            raise EpimineError(f"{request.name} has {len(matches)} columns named {shown(name)}. Rename all but one.")
        # Half of a time is not to be waited for: rows that lack it would all be broken.
        known_time = name in named.time and any(_matches(other, table.columns) for other in named.time)
        if matches or (table.more_columns and not known_time):
            found[name] = matches[0] if matches else name
    given = Roles(*(list(dict.fromkeys(found[name] for name in names if name in found)) for names in named))
    for role, names, columns in zip(Roles._fields, named, given, strict=True):
        if names and not columns:
            raise no_such_column(request.name, f"--{role}", names, table.columns, table.separator)
    time, event, by = (mine or usual for mine, usual in zip(given, table.roles, strict=True))
    free = [name for name in table.columns if name not in map(found.get, taken)]
    own = [name for name in free if name not in table.derived]
    guesses = (_guess(names, Roles(time, event, by), request.need_time, options.has_times) for names in (own, free))
    guessed_time, guessed_event = (first or second for first, second in zip(*guesses, strict=True))
    roles = Roles((time or guessed_time) if request.need_time else (), event or guessed_event, by)
    is_typed_by_bins = bool(options.bins) and {*free} <= {*time, *guessed_time, *by}
    lacking = {"--time": request.need_time and not roles.time, "--event": not roles.event and not is_typed_by_bins}
    missing = [flag for flag, lacks in lacking.items() if lacks]
    if missing:
        unused = [name for name in free if name not in (*roles.time, *roles.event, *roles.by)]
        raise EpimineError(
            f"Cannot tell which column of {request.name} to read as {' and which as '.join(missing)}. "
            f"Name {'them' if missing[1:] else 'it'}{_suggestion(missing, unused)}. "
            f"{_listing(table.columns, table.separator)}"
        )
    for column in (*guessed_time, *guessed_event):
        if table.columns.count(column) > 1:
            raise EpimineError(f"{request.name} has several columns named {shown(column)}. Rename all but one.")
    flags = [f"--time {shown(name)}" for name in guessed_time] + [f"--event {shown(name)}" for name in guessed_event]
    doubtful = next((name for name in guessed_time if not _is_named_as_time(name)), None)
    unless_dates = doubtful and (
        f"Cannot tell which column of {request.name} to read as --time. "
        f"If the numbers in {shown(doubtful)} are times, give --time {shown(doubtful)}. "
        f"{_listing(table.columns, table.separator)}"
    )
    return ChosenColumns(roles, found, tuple(flags), unless_dates)


def _suggestion(flags: Sequence[str], columns: Sequence[str]) -> str:
    """Flags to copy, with the first column whose name has a fitting word. That is too little to choose it by."""
    times = [name for name in columns if _TIME_WORDS & {*_words(name)}]
    events = [name for name in columns if _EVENT_WORDS & {*_words(name)} and name not in times]
    fitting = {"--time": times, "--event": events}
    if not all(fitting[flag] for flag in flags):
        return ""
    return ", perhaps with " + " ".join(f"{flag} {shown(fitting[flag][0])}" for flag in flags)


def likely_group(columns: Sequence[str], roles: Roles) -> str | None:
    """A column that is named as groups are, if none are read. It is never chosen: a log may mean to mix them."""
    unused = (name for name in columns if not roles.by and name not in (*roles.time, *roles.event))
    return next(
        (name for name in unused if _GROUP_WORDS & (words := {*_words(name)}) and words <= _PLAIN_GROUP_WORDS), None
    )


def no_such_column(
    source: str, option: str, names: Sequence[str], columns: Sequence[str], separator: str | None
) -> EpimineError:
    return EpimineError(
        f"{source} has no column {' or '.join(map(shown, names))} for {option}. {_listing(columns, separator)}"
    )


def names_the_roles(fields: Sequence[str], options: ReadOptions, need_time: bool) -> bool:
    """Whether a row is plainly a header: it has a name for the times and another for the types."""

    def places(names: list[str] | None, words: set[str]) -> set[int]:
        if names:
            return {place for place, field in enumerate(fields) if _key(field) in map(_key, names)}
        return {place for place, field in enumerate(fields) if 0 < len(_words(field)) < 4 and words & {*_words(field)}}

    times, events = places(options.time, _TIME_WORDS), places(options.event, _EVENT_WORDS)
    if not need_time:
        return bool(events) and (len(fields) > 1 or bool(options.event) or len(_words(fields[0])) == 1)
    return bool(times and events) and len(times | events) > 1


def looks_like_data(fields: Sequence[str]) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,]+|.*\d:\d\d.*|\d+[-/.]\w+[-/.]\d+", field.strip()) for field in fields)


def _guess(columns: Sequence[str], known: Roles, need_time: bool, has_times: bool) -> tuple[list[str], list[str]]:
    """The columns for whichever of time and type is not known, where there is no doubt."""
    free = [name for name in columns if name and name not in (*known.time, *known.event, *known.by)]
    timely = [name for name in free if _TIME_WORDS & {*_words(name)}]
    time: list[str] = []
    if not known.time:
        by_key = {_key(name): name for name in timely}
        if "date" in by_key and "time" in by_key:
            time = [by_key["date"], by_key["time"]]
        elif len(timely) == 1 and {*_words(timely[0])} <= _PLAIN_TIME_WORDS:
            time = timely
        elif "time" in by_key and not any("date" in key or "timestamp" in key for key in by_key):
            time = [by_key["time"]]
        elif known.event and len(free) == 1 and not looks_like_data(columns):
            time = free
    free = [name for name in free if name not in time]
    event: list[str] = []
    if not known.event:
        likely = [name for name in free if _EVENT_WORDS & {*_words(name)} and name not in timely]
        event = [name for name in likely if _key(name) == "event"]
        if not event and len(likely) == 1 and {*_words(likely[0])} <= _PLAIN_EVENT_WORDS:
            event = likely
        elif not event and len(free) == 1 and (time or known.time or not has_times):
            event = free
    return time if need_time else [], event


def _is_named_as_time(name: str) -> bool:
    words = {word for word in _words(name) if not word.isdigit()}
    return bool(words) and words <= _PLAIN_TIME_WORDS | _COUNTER_WORDS


def _matches(name: str, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if column == name] or [c for c in columns if _key(c) == _key(name)]


def same_name(one: str, other: str) -> bool:
    """Whether two names would find the same column."""
    return _key(one) == _key(other)


def _key(name: str) -> str:
    return " ".join(tidy_one(name).casefold().split())


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_a-zA-Z]+", name[:200])]


def _listing(columns: Sequence[str], separator: str | None) -> str:
    more = ", …" if len(columns) > _MOST_LISTED else ""
    text = f"The columns are {', '.join(map(shown, columns[:_MOST_LISTED]))}{more}."
    if any(UNDECODED in name for name in columns):
        return f"{text} {ENCODING_MEND}"
    if looks_like_data(columns):
        return f"{text} If that is data, name the columns with --header, as in --header time,event."
    return f"{text} If that is several, give --separator." if separator and len(columns) == 1 else text
