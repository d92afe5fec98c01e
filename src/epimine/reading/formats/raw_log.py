"""Raw log lines: a time near the start, some fields, and a message. A line with no time continues the one before."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.formats.header import HEAD_LINES
from epimine.reading.table import Piece, Request, Roles, Table
from epimine.reading.templates import COLOUR_CODE, MASK, check_pattern, on_all_cores
from epimine.reading.text import lines_of, shown

# These are read by both Python and Polars.
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+|:[0-9]{3})?)?(?: [AP]M)?"
_ZONE = r"(?:Z| ?[-+][0-9]{2}:?[0-9]{2}|[-+][0-9]{2}| (?:UTC|GMT|[ECMP][SD]T|[CEW]ES?T|[BIJK]ST|AE[SD]T))"
_DATE = rf"(?:[0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,4}}|[0-9]{{1,2}}[-/ ]{_MONTH}[-/ ][0-9]{{4}})"
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )"
_SYSLOG_TIME = rf"{_MONTH} +[0-9]{{1,2}} {_CLOCK}"
_STAMP = (
    rf"(?:{_WEEKDAY}?(?:{_DATE}(?:[T:_]|,? +)|{_MONTH} +[0-9]{{1,2}},? [0-9]{{4}},? ){_CLOCK}{_ZONE}?"
    rf"|{_WEEKDAY}{_SYSLOG_TIME}{_ZONE}? [0-9]{{4}}|{_SYSLOG_TIME})"
)
_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|FATAL"
_LOWER_LEVELS = f"{_LEVELS}|crit|alert|emerg".lower()
_LEVEL = rf"(?:(?:{_LEVELS}):?|\[ *(?:{_LEVELS}|(?:[a-z_]*:)?(?:{_LOWER_LEVELS})) *\]:?)"
_OPENING = r"""(?:<[0-9]{1,3}>(?:1 )?|[\[("]|(?:time|ts|timestamp)="?)?"""
_MOST_WORDS_BEFORE = 8

_BRACKETS = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_LOGGER = r"[A-Za-z_$][A-Za-z0-9_$]*(?:\.[A-Za-z_$][A-Za-z0-9_$]*)+(?::[0-9]+)?"
_DASH = r"(?:[-|:]+[ \t]+)"
_CONTEXT = rf"(?:[0-9]+ +|{_BRACKETS}:? +|{_LOGGER} +)"
_THREAD = r"(?:\[(?:-|(?:pid)? *[^\[\] ]*[0-9][^\[\]]*)\]:? +)"  # or a request; "[db]" is part of the message
_AFTER_TIME = r"""^[\])"]?[:,;|]?[ \t]*"""
# What log4j and its kin put round the level. A dotted name with no mark after it may begin the message, and stays.
_LEVELLED = (
    rf"(?:{_CONTEXT}|{_DASH}|[A-Za-z_]+ - )*{_LEVEL}[ \t]+(?:[0-9]+ --- +)?"
    rf"(?:{_DASH}?{_CONTEXT}{{1,3}}{_DASH}|{_DASH}|(?:{_LOGGER} +)?{_THREAD}(?:{_LOGGER}: +)?|{_LOGGER}: +)?"
)
_HOST = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_PROGRAM = r"[^\s:\[]+"
_SYSLOG_FIELDS = rf"{_HOST} {_PROGRAM}(?:\[[0-9]+\])?: "
_RFC_5424 = rf"\S+ \S+ \S+ \S+ (?:-|(?:{_BRACKETS})+) ?"
_ACCESS = (
    r'^(?:\S+ )??(?P<client>\S+) \S+ (?P<user>\S+) \[(?P<time>[^\]]+)\] "(?:(?P<method>[A-Z]+) (?P<path>[^ ?"]*))?'
    r'(?:[^"\\]|\\.)*" (?P<status>[0-9]{3}|-)'
)


def starts_log(lines: list[str]) -> bool:
    """Whether these are log lines, rather than a table with times whose header is not plain."""
    for place, line in enumerate(lines):
        if not line.startswith("#") and (match := re.match(_start(_MOST_WORDS_BEFORE), _plain(line))):
            above = lines[place - 1]
            below = [other for other in lines[place:] if other.strip()]
            under_header = place and any(
                {above.count(mark)} == {other.count(mark) or -1 for other in below} for mark in ",;\t|"
            )
            rest = _plain(line)[match.end() :]
            in_field = re.match(r'"?[,;][^ ]|$', rest) or (rest[0] == "\t" and not re.search(f"(?i){_LEVELS}", rest))
            return not under_header and not in_field
    return False


def open_log(blocks: Iterator[str], request: Request) -> Table:
    head = next(blocks)
    lines = [_plain(line) for line in head.split("\n", HEAD_LINES)[:HEAD_LINES]]
    if request.options.pattern:
        form, (starts, columns) = "log lines, by --pattern", _by_pattern(request.options.pattern)
        event = "event" if "event" in columns else "message"
        roles = Roles(*([name] * (name in columns) for name in ("time", event, "group")))
    elif _most(lines, _start(_MOST_WORDS_BEFORE), _ACCESS):
        form, (starts, columns) = "a web server's access log", _access_log()
        roles = Roles(["time"], ["method", "route", "status"])
    else:
        form, (starts, columns) = "log lines", _timed_lines(lines, request.name)
        roles = Roles(["time"], ["message"])

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        seen = events = above = continuing = 0
        for block in chain([head], blocks):
            frame = lines_of(block.replace("\u00a0", " ")).to_frame()
            if "\x1b" in block:
                frame = frame.select(pl.col("line").str.replace_all(COLOUR_CODE, ""))
            begins = on_all_cores(frame, starts).to_series()
            rows = begins.arg_true().cast(pl.Int64).to_numpy() + seen + 1
            if len(rows) < frame.height:
                others = ~begins & (frame["line"].str.strip_chars() != "")
                leading = 0 if events else int(others[: rows[0] - seen - 1 if len(rows) else None].sum())
                above, continuing = above + leading, continuing + int(others.sum()) - leading
            seen, events = seen + frame.height, events + len(rows)
            yield Piece(_select(frame.filter(begins), columns, wanted), rows, seen)
        if not events:
            cause = "matches --pattern" if request.options.pattern else "has a time in a known layout; give --pattern"
            raise EpimineError(
                f"No line of {request.name} {cause}. The first is {shown(head.lstrip().split(chr(10))[0])}."
            )
        unlike = "do not match --pattern" if request.options.pattern else "do not begin with a time"
        if above:
            request.note(f"Left out the first {above:,} lines of {request.name}, which {unlike}.")
        if continuing:
            request.note(f"{continuing:,} lines of {request.name} {unlike}, and belong to the line before.")

    return Table(form, [name for name in columns if name[0] != " "], pieces, roles, message="message")


def _select(frame: pl.DataFrame, columns: dict[str, pl.Expr], wanted: list[str]) -> pl.DataFrame:
    """The wanted columns. Those whose names begin with a space are steps on the way to them."""
    steps = [expression.alias(name) for name, expression in columns.items() if name[0] == " "]
    frame = on_all_cores(frame, pl.col("line"), *steps)
    return on_all_cores(frame, *(columns[name].alias(name) for name in wanted))


def _by_pattern(pattern: str) -> tuple[pl.Expr, dict[str, pl.Expr]]:
    check_pattern(pattern, "--pattern")
    groups = pl.col("line").str.extract_groups(pattern)
    names = [name for name in re.findall(r"\(\?P?<([A-Za-z_][\w.\[\]]*)>", pattern) if name]
    if not names:
        raise EpimineError(r"--pattern has no named groups. Write it like '^(?P<time>\S+) (?P<message>.*)'.")
    columns = {" groups": groups} | {name: pl.col(" groups").struct.field(name) for name in names}
    return pl.col("line").str.contains(pattern), columns


def _access_log() -> tuple[pl.Expr, dict[str, pl.Expr]]:
    columns = _by_pattern(_ACCESS)[1]
    columns["route"] = columns["path"].str.replace_all(r"/(?:[0-9]+|[^/]*[0-9][^/]*[0-9][^/]*)(?-u:\b)", "/" + MASK)
    return pl.col("line").str.contains(r"\S"), columns  # it has no continuation lines, so any other line is broken


def _timed_lines(lines: list[str], name: str) -> tuple[pl.Expr, dict[str, pl.Expr]]:
    """The columns of lines like these. A time further into a line than theirs is part of a continuation's text."""
    found = filter(None, (re.match(_start(_MOST_WORDS_BEFORE), line) for line in lines))
    befores = Counter(len(re.sub(f"{_OPENING}{_STAMP}$", "", match[0]).split()) for match in found)
    usual = min(befores, key=lambda words: (-befores[words], words), default=0)
    if usual and 3 * befores.total() < sum(line[:1].isalnum() for line in lines):  # some messages mention a time
        raise EpimineError(f"Few lines of {name} have a time in a known layout. Give --pattern, or --tokens for text.")
    start = _start(usual and usual + 2)
    line, rest = pl.col("line"), pl.col(" rest")
    # Slicing by lengths spares the capture groups, which make a regular expression several times slower.
    before = line.str.head(line.str.len_chars() - rest.str.len_chars())
    time = before.str.extract(f"{_STAMP}$", 0)
    columns = {" rest": line.str.replace(start, ""), "time": time.fill_null(line.str.head(30))}
    if _most(lines, start, r"<[0-9]+>1 "):
        fields = _RFC_5424
        columns |= {"host": rest.str.extract(r"(\S+)"), "program": rest.str.extract(r"\S+ (\S+)")}
    elif _most(
        lines, start, rf"(?:<[0-9]+>)?(?:{_SYSLOG_TIME}|\S+T\S+[-+][0-9:]{{4,5}}) (?!{_LEVELS}){_SYSLOG_FIELDS}"
    ):
        fields = rf"{_SYSLOG_FIELDS}|{_HOST} "
        columns |= {"host": rest.str.extract(r"(\S+)"), "program": rest.str.extract(rf"\S+ ({_PROGRAM})")}
    else:
        fields = rf"{_LEVELLED}|{_DASH}?{_THREAD}?"
        columns["logger"] = rest.str.extract(rf"{_AFTER_TIME}(?:{_CONTEXT}|{_DASH}|{_LEVEL} +)*?({_LOGGER}):? ")
    message = rest.str.replace(rf"{_AFTER_TIME}(?:{fields})?", "")
    level = line.str.head(line.str.len_chars() - message.str.len_chars()).str.extract(
        rf"\b({_LEVELS}|{_LOWER_LEVELS})\b"
    )
    # An empty message, as before a stack trace, is still an event.
    columns |= {"level": level, "message": message.replace("", "(no message)")}
    # A line that begins like a time but is none is broken, and no continuation.
    return line.str.contains(rf"{start}|^\[?[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ][0-9]"), columns


def _start(words: int) -> str:
    """A line's beginning, to the end of a time that has at most so many words before it."""
    before = rf"(?:[^ \t]+[ \t]+){{0,{words}}}?" if words else rf"(?:{_LEVEL} +)?"
    return f"^{before}{_OPENING}{_STAMP}"


def _most(lines: list[str], start: str, layout: str) -> bool:
    timed = [line for line in lines if re.match(start, line)]
    return 2 * sum(bool(re.match(layout, line)) for line in timed) > len(timed)


def _plain(line: str) -> str:
    return re.sub(COLOUR_CODE, "", line[:2000]).replace("\u00a0", " ")
