"""Log lines that have a time near their start, then the fields of syslog, log4j or their kin, and then a message."""

from dataclasses import replace

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.formats.line_layout import LINE, LineLayout, epoch_time, most, or_no_message
from epimine.reading.formats.split_messages import (
    CRI_FIELDS,
    JUL_LEVEL,
    join_cri_parts,
    join_jul_lines,
    looks_like_jul,
)
from epimine.reading.table import Request
from epimine.reading.times.stamps import ANY_STAMP, EDGE, EPOCH, HALF_WORD, WORD_END, YEARLESS, ZONE_WORD, stamp
from epimine.reading.times.stray_words import StrayWords

LEVELS = "TRACE|VERBOSE|DEBUG|INFORMATION|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|FATAL"
_ANY_CASE_LEVELS = f"(?i-u:{LEVELS}|crit|alert|emerg)"
_SHORT_LEVELS = "VRB|DBG|INF|WRN|ERR|FTL"
_LEVEL_IN_BRACKETS = rf"\[ *(?:(?:[a-z_]*:)?{_ANY_CASE_LEVELS}|{_SHORT_LEVELS}) *\]"
_LEVEL = rf"(?:{LEVELS}|{_LEVEL_IN_BRACKETS}):?"
_OPENING = r"""(?:<[0-9]{1,3}>(?:1 )?|[\[("]|(?:time|ts|timestamp)="?)?"""
_MOST_WORDS_BEFORE = 8
_EPOCH_START = rf"^(?:\[{EPOCH}\]|{EPOCH}:? )"  # before a tab, it is a table's

_BRACKETS = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_NAME = r"[A-Za-z_$][A-Za-z0-9_$]*"
_LOGGER = rf"{_NAME}(?:\.{_NAME})+(?::[0-9]+)?"
_DASH = r"(?:[-|:]+[ \t]+)"
_CONTEXT = rf"(?:[0-9]+ +|{_BRACKETS}:? +|{_LOGGER} +)"
# Or a request. With no logger after it, "[db]" is part of the message.
_THREAD = r"(?:\[(?:-| *main *|MainThread|(?:pid)? *[^\[\] ]*[0-9][^\[\]]*|[^\[\]]*#[0-9]+)\]:? +)"
_AFTER_TIME = r"""^[\])"]?[:,;|]?[ \t]*"""
_BEFORE_LEVEL = rf"(?:{_CONTEXT}|{_DASH}|[A-Za-z_]+ - )*"
# A dotted name with no mark after it may begin the message, and stays.
_AFTER_LEVEL = (
    rf"[ \t]+(?:[0-9]+ --- +)?(?:{_DASH}?{_CONTEXT}{{1,3}}{_DASH}|{_DASH}|{_BRACKETS} +{_LOGGER}: +"
    rf"|(?:{_LOGGER} +)?{_THREAD}(?:{_LOGGER}: +)?|{_LOGGER}: +)?"
)

_HOST = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_PROGRAM = r"[^\s:\[]+"
_SYSLOG_FIELDS = rf"{_HOST} {_PROGRAM}(?:\[[0-9]+\])?: "
_SYSLOG_START = rf"^(?:<[0-9]+>)?(?:{YEARLESS}|\S+T\S+[-+][0-9:]{{4,5}}) "
# Within the quotes of structured data, a bracket ends nothing and a backslash escapes.
_RFC_5424_FIELDS = r'\S+ \S+ \S+ \S+ (?:-|(?:\[(?:[^"\]]|"(?:[^"\\]|\\.)*")*\])+)(?: |$)'
_RFC_5424_START = r"^(?:[0-9]+ )?<[0-9]{1,3}>1 "
_SEVERITIES = ("emergency", "alert", "critical", "error", "warning", "notice", "info", "debug")

# Of the line, after its time. Taking it off the line spares capture groups, which are several times slower.
_REST = pl.col("rest")


def text_after_time(lines: pl.Series) -> pl.Series:
    """What follows the time in each line, or null where no time is near the start."""
    start = f"{_start(stamp(**_usual_words(lines)), _MOST_WORDS_BEFORE)}|{_EPOCH_START}"
    return lines.str.replace(start, "").set(~lines.str.contains(start), None)


def timed_layout(head: pl.Series, request: Request, line: pl.Expr = LINE) -> LineLayout:
    """The layout of lines like those of `head`."""
    usual_words = _usual_words(head)
    time_pattern = stamp(**usual_words)
    timed = head.filter(head.str.contains(_start(time_pattern, _MOST_WORDS_BEFORE)))
    if head.str.contains(_EPOCH_START).sum() > len(timed):
        timed, start, broken = head.filter(head.str.contains(_EPOCH_START)), _EPOCH_START, r"^\[[0-9]{10}"
        time = epoch_time(line.str.strip_suffix(_REST).str.extract(EPOCH, 0), request.options)
    else:
        words = _usual_words_before(timed, time_pattern)
        if words and 3 * len(timed) < head.str.contains(r"^[^\W_]").sum():  # some messages mention a time
            raise EpimineError(
                f"Few lines of {request.name} have a time in a known layout. Give --pattern, or --tokens for text."
            )
        # A time further into a line than is usual is part of a continuation's text.
        start = _start(time_pattern, words and words + 2)
        broken = rf"^\[?[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ][0-9]|{_RFC_5424_START}"
        untimed = pl.when(_REST.str.len_bytes() == line.str.len_bytes()).then(line)
        unknown = pl.when(~untimed.str.contains(r"^<[0-9]+>1 - ")).then(untimed.str.head(30))
        time = line.str.strip_suffix(_REST).str.extract(f"{ANY_STAMP}$", 0).fill_null(unknown)
    # A line that begins like a time but is none is broken, and no continuation.
    starts = (_REST.str.len_bytes() < line.str.len_bytes()) | line.str.contains(broken)
    rests = timed.str.replace(start, "")
    first_lines = pl.DataFrame({"line": timed, "rest": rests})
    strays = StrayWords(first_lines, _fields_of(rests), usual_words["zone_word"], request.name, request.note)
    layout = LineLayout("log lines", starts, {"time": time}, {"rest": line.str.replace(start, "")}, amend_steps=strays)
    return _with_fields(layout, head, timed, rests, line)


def _fields_of(rests: pl.Series) -> list[str]:
    """Patterns of what shows that a time has ended."""
    level, host = rf"{_AFTER_TIME}{_LEVEL}(?:[ \t]|$)", f"^ {_SYSLOG_FIELDS}"
    return [r'^[\])"]', level, *([host] if most(rests, host) and not most(rests, level) else [])]


def _with_fields(layout: LineLayout, head: pl.Series, timed: pl.Series, rests: pl.Series, line: pl.Expr) -> LineLayout:
    """The layout with the columns that follow the time. `rests` is what follows it in the `timed` lines of `head`."""
    if most(timed, _RFC_5424_START) or most(head, _RFC_5424_START):
        columns = _rfc_5424_columns(line)
    elif most(timed, f"{_SYSLOG_START}{_SYSLOG_FIELDS}") and not most(rests, f"^ (?:{LEVELS})"):
        columns = _syslog_columns(line, _without(rf"{_SYSLOG_FIELDS}|{_HOST} "))
    elif most(rests, f"^{CRI_FIELDS}"):
        layout = replace(layout, form="a container's log", join=join_cri_parts)
        # The program's own line may have a time and fields too.
        own_time = rf"^{CRI_FIELDS}(?:{_OPENING}{stamp(half_word=False, zone_word=False)}[\])]?)?"
        columns = {"stream": _REST.str.slice(1, 6)} | _levelled_columns(line, _REST.str.replace(own_time, ""), _LEVEL)
    elif looks_like_jul(head):
        layout = replace(layout, form="java.util.logging lines", join=join_jul_lines)
        header = rf"^(?: \S+){{1,2}}? {JUL_LEVEL}"
        columns = {
            "logger": _REST.str.extract(r"\S+", 0),
            "level": _REST.str.extract(r" (\p{Lu}+):"),
            "message": _REST.str.replace(header, ""),
        }
    else:
        columns = _levelled_columns(line, _REST, _level_of(rests))
    return replace(layout, columns=layout.columns | columns | {"message": or_no_message(columns["message"])})


def _levelled_columns(line: pl.Expr, rest: pl.Expr, level: str) -> dict[str, pl.Expr]:
    message = _without(rf"{_BEFORE_LEVEL}{level}{_AFTER_LEVEL}|{_DASH}?{_THREAD}?", rest)
    logger = rest.str.extract(rf"{_AFTER_TIME}(?:{_CONTEXT}|{_DASH}|{level} +)*?({_LOGGER}):? ")
    return {"logger": logger, "level": _level_in(line.str.strip_suffix(message)), "message": message}


def _syslog_columns(line: pl.Expr, message: pl.Expr) -> dict[str, pl.Expr]:
    priority = line.str.extract(r"^(?:[0-9]+ )?<([0-9]{1,3})>").cast(pl.Int32)
    severity = (priority % len(_SEVERITIES)).replace_strict(dict(enumerate(_SEVERITIES)), return_dtype=pl.String)
    return {
        "host": _REST.str.extract(r"\S+", 0),
        "program": _REST.str.extract(rf"\S+ ({_PROGRAM})"),
        "level": severity.fill_null(_level_in(line.str.strip_suffix(message))),
        "message": message,
    }


def _rfc_5424_columns(line: pl.Expr) -> dict[str, pl.Expr]:
    message_id = _REST.str.splitn(" ", 6).struct[4].replace("-", "")
    # A relay may mix in lines of the older form.
    text = _without(rf"{_RFC_5424_FIELDS}|{_SYSLOG_FIELDS}")
    # Where structured data says it all, only the id tells one kind of message from another.
    message = pl.when(text == "").then(message_id).otherwise(text)
    return _syslog_columns(line, text) | {"msgid": message_id, "message": message}


def _without(fields: str, rest: pl.Expr = _REST) -> pl.Expr:
    return rest.str.replace(rf"{_AFTER_TIME}(?:{fields})?", "")


def _level_in(header: pl.Expr) -> pl.Expr:
    """Capitals come first, since a thread or a logger may be named Error."""
    capitals = header.str.extract(rf"{EDGE}(?:{LEVELS}|{_SHORT_LEVELS}){EDGE}", 0)
    return capitals.fill_null(header.str.extract(rf"{EDGE}{_ANY_CASE_LEVELS}{EDGE}", 0))


def _level_of(rests: pl.Series) -> str:
    """The pattern of this log's levels. "Error" may begin a message, so most lines must show it to be a field."""
    field = rf"{_AFTER_TIME}{_BEFORE_LEVEL}"
    in_other_case = rests.str.contains(rf"{field}{_ANY_CASE_LEVELS}:?[ \t]") & ~rests.str.contains(field + _LEVEL)
    if 2 * in_other_case.sum() <= len(rests):
        return _LEVEL
    set_apart = rests.str.contains(rf"{field}{_ANY_CASE_LEVELS}(?:  |\t|: | [-|\[])").any()
    in_every_line = in_other_case.all() and rests.str.contains(rf"{field}(?i-u:info|debug) ").any()
    return rf"(?:{_ANY_CASE_LEVELS}|{_LEVEL_IN_BRACKETS}):?" if set_apart or in_every_line else _LEVEL


def _usual_words(lines: pl.Series) -> dict[str, bool]:
    """Which words `stamp` is to take. One such as PM or EST belongs to the times if the first and most have one."""
    start = _start(stamp(half_word=False, zone_word=False), _MOST_WORDS_BEFORE)
    timed = lines.filter(lines.str.contains(start))
    rests = timed.str.replace(start, "")

    def usual(word: str) -> bool:
        pattern = f"^{word}{WORD_END}"
        others = rests.filter(~rests.str.contains(pattern))
        # If only the word has a colon after it, it is a label, as in the kernel's "PM: suspend entry".
        is_label = most(rests, f"^{word}:") and len(others) > 0 and not others.str.starts_with(":").any()
        return most(rests.head(1), pattern) and most(rests, pattern) and not is_label

    clocks = timed.filter(rests.str.contains(f"^{HALF_WORD}{WORD_END}")).str.extract(start, 0)
    has_24_hours = clocks.str.contains(r"[^0-9:](?:1[3-9]|2[0-3]):[0-9]{2}[0-9:.,]*$").any()
    return {"half_word": usual(HALF_WORD) and not has_24_hours, "zone_word": usual(f"(?:{HALF_WORD})?{ZONE_WORD}")}


def _usual_words_before(timed: pl.Series, time_pattern: str) -> int:
    openings = timed.str.extract(_start(time_pattern, _MOST_WORDS_BEFORE), 0)
    words = openings.str.replace(f"{_OPENING}{time_pattern}$", "").str.count_matches(r"\S+")
    return min(words.mode(), default=0)


def _start(time_pattern: str, words: int) -> str:
    """A line's beginning, to the end of a time that has at most so many words before it."""
    ahead = rf"(?:[^ \t]+[ \t]+){{0,{words}}}?" if words else rf"(?:{_LEVEL} +)?"
    return f"^{ahead}{_OPENING}{time_pattern}"
