"""logfmt: lines of `key=value` pairs, in any order. Each key is a column."""

import polars as pl

from epimine.reading.formats.line_layout import LINE, LineLayout, epoch_time, most, or_no_message
from epimine.reading.formats.timed_lines import timed_layout
from epimine.reading.table import Request, Roles
from epimine.reading.times.stamps import EPOCH, stamp

_KEY = r"[A-Za-z_@][A-Za-z0-9_.@/-]*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_VALUE = rf"(?:{_QUOTED}|[^ \t]*)"
_WORD = rf'(?:[^ \t"=]+={_QUOTED}|[^ \t"=]+(?:=(?:[^ \t"][^ \t]*)?)?)'  # a pair, or a key with no value
_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n", "\\t": "\t"}
_TIME_KEYS = ("time", "ts", "timestamp", "@timestamp", "t")
_MESSAGE_KEYS = ("msg", "message")
_LEVEL_KEYS = ("level", "lvl")


def time_keys(head: pl.Series) -> list[str]:
    """The keys that hold the time, if these are lines of logfmt."""
    pairs = head.filter(head.str.contains(rf"^{_KEY}={_VALUE}(?:[ \t]+{_KEY}={_VALUE})+[ \t]*$"))
    if pairs.is_empty() or 2 * len(pairs) <= head.str.contains(rf"^{_KEY}=|^\[?[0-9]").sum():
        return []
    keys = _keys(pairs)
    if most(pairs, r'(?:^| )time="?[0-9]{1,2}:') and "date" in keys:
        return ["date", "time"]
    spelled = stamp(half_word=False, zone_word=False)
    for key in sorted(keys, key=lambda key: key not in _TIME_KEYS):
        values = pairs.to_frame().select(_value(key)).to_series()
        if most(values.drop_nulls(), f"^{spelled}|^{EPOCH}$") if key in _TIME_KEYS else most(values, f"^{spelled}"):
            return [key]
    return []


def logfmt_layout(head: pl.Series, times: list[str], request: Request) -> LineLayout:
    begins_with_pair = LINE.str.contains(f"^{_KEY}=")
    pairs = head.to_frame().filter(begins_with_pair)
    columns = {key: _value(key) for key in _keys(pairs["line"])}
    message_key = next((key for key in _MESSAGE_KEYS if key in columns), "msg")
    level_key = next((key for key in _LEVEL_KEYS if key in columns), "level")

    # Libraries write lines of their own among the pairs.
    others = timed_layout(head.filter(~head.str.contains(f"^{_KEY}=")), request, pl.when(~begins_with_pair).then(LINE))
    time = columns[times[-1]]
    if most(pairs.select(time).to_series().drop_nulls(), f"^{EPOCH}$"):
        time = epoch_time(time, request.options)
    elif len(times) == 1:
        time = time.fill_null(others.columns["time"].cast(pl.String))
    columns[times[-1]] = time
    columns.setdefault("time", time)
    headings = "|".join(map(pl.escape_regex, [*times, level_key]))
    without_message = pl.when(begins_with_pair & ~LINE.str.contains(_up_to(message_key))).then(LINE)
    other_pairs = without_message.str.replace_all(rf"(?:^|[ \t])(?:{headings})={_VALUE}", "")
    columns |= {
        "level": _value(level_key).fill_null(others.columns["level"]),
        "message": or_no_message(pl.coalesce(others.columns["message"], _value(message_key), other_pairs)),
    }
    columns[message_key] = columns["message"]
    return LineLayout(
        "logfmt",
        others.starts.fill_null(LINE.str.contains(_up_to(times[0], message_key))),
        columns,
        others.steps,
        Roles(times, ["message"]),
        amend_steps=others.amend_steps,
        message=message_key if message_key in (request.options.event or ()) else "message",
        other_column=_value,
    )


def _keys(pairs: pl.Series) -> list[str]:
    words = pairs.str.extract_all(f"{_KEY}={_VALUE}").explode().drop_nulls()
    return words.str.extract(_KEY, 0).unique(maintain_order=True).to_list()


def _up_to(*keys: str) -> str:
    """A line as far as the value of a key. Going pair by pair passes over what only looks like a key, in quotes."""
    return rf"^(?:{_WORD}[ \t]+)*?(?:{'|'.join(map(pl.escape_regex, keys))})="


def _value(key: str) -> pl.Expr:
    text = LINE.str.strip_prefix(LINE.str.extract(_up_to(key), 0)).str.extract(f"^{_VALUE}", 0)
    unquoted = text.str.strip_prefix('"').str.strip_suffix('"').str.replace_many(_ESCAPES)
    return pl.when(text.str.starts_with('"')).then(unquoted).otherwise(text)
