"""Raw log lines: a time near the start, some fields, and a message. A line with no time continues the one before."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.formats.header import HEAD_LINES
from epimine.reading.formats.line_layout import LINE, LineLayout, most
from epimine.reading.formats.logfmt import logfmt_layout, time_keys
from epimine.reading.formats.timed_lines import LEVELS, text_after_time, timed_layout
from epimine.reading.table import Request, Roles, Table, TablePiece, numbered
from epimine.reading.templates import COLOUR_CODE, check_pattern, on_all_cores
from epimine.reading.text import lines_of, shown
from epimine.reading.values import MASK
from epimine.runtime.messages import counted

_LONGEST_IN_HEAD = 20_000  # characters
_TYPESET_APOSTROPHE = re.compile(r"\u2019(?<=\w.)(?=\w)")  # within a word, so it closes no quotation
# A virtual host may come first, and the proxies that passed a request on follow its client. A user's name may hold
# spaces, so only the looks of the identity before it, which is no address, tell where the client is.
_ACCESS = (
    r"^(?:[^\s,]+ )??(?P<client>[^\s,]+)(?:, ?[^\s,]+)* [^\s0-9:][^\s:]* (?P<user>\S+|[^\s-][^\[]*) "
    r'\[(?P<time>[^\]]+)\] "(?:(?P<method>[A-Z]+) (?P<path>[^ ?"]*))?(?:[^"\\]|\\.)*" (?P<status>[0-9]{3}|-)'
)


def starts_log(lines: list[str]) -> bool:
    """Whether these are log lines, rather than a table with times whose header is not plain."""
    head = _plain(lines)
    if time_keys(head):
        return True
    for place, rest in enumerate(text_after_time(head)):
        if rest is not None and not lines[place].startswith("#"):
            above = lines[place - 1]
            below = [other for other in lines[place:] if other.strip()]
            under_header = place and any(
                {above.count(mark)} == {other.count(mark) or -1 for other in below} for mark in ",;\t|"
            )
            in_field = re.match(r'"?[,;][^ ]|$', rest) or (rest[0] == "\t" and not re.search(f"(?i){LEVELS}", rest))
            return not under_header and not in_field
    return False


def open_log(blocks: Iterator[str], request: Request) -> Table:
    head = next(blocks)
    layout = _layout_of(_plain(head[:-1].split("\n", HEAD_LINES)[:HEAD_LINES]), request)

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        seen = events = above = continuing = 0
        waiting = pl.DataFrame(schema={"line": pl.String, "row": pl.Int64})
        for block in chain([head], blocks):
            lines = _plain_lines(block, as_typed=bool(request.options.pattern))
            frame = lines.to_frame().with_columns(row=numbered(seen + 1, len(lines)))
            if layout.join:
                frame, waiting = layout.join(pl.concat([waiting, frame]))
            frame = on_all_cores(frame, LINE, pl.col("row"), *(step.alias(name) for name, step in layout.steps.items()))
            begins = on_all_cores(frame, layout.starts).to_series()
            if not begins.all():
                others = ~begins & (frame["line"].str.strip_chars() != "")
                leading = 0 if events else int(others.filter(begins.cum_sum() == 0).sum())
                above, continuing = above + leading, continuing + int(others.sum()) - leading
                frame = frame.filter(begins)
            seen, events = seen + len(lines), events + frame.height
            yield TablePiece(_select(frame, layout, wanted), frame["row"].to_numpy(), seen)
        if waiting.height:
            request.note(f"Left out {counted(waiting.height, 'line')} of {request.name} whose message has no end.")
        elif not events:
            cause = "matches --pattern" if request.options.pattern else "has a time in a known layout; give --pattern"
            raise EpimineError(
                f"No line of {request.name} {cause}. The first is {shown(head.lstrip().split(chr(10))[0])}."
            )
        rule = "match --pattern" if request.options.pattern else "begin with a time"
        if above == 1:
            request.note(f"Left out the first line of {request.name}, which does not {rule}.")
        elif above:
            request.note(f"Left out the first {above:,} lines of {request.name}, which do not {rule}.")
        if continuing == 1:
            request.note(f"1 line of {request.name} does not {rule}, and belongs to the line before.")
        elif continuing:
            request.note(f"{continuing:,} lines of {request.name} do not {rule}, and belong to the line before.")

    return Table(
        layout.form,
        list(layout.columns),
        pieces,
        layout.roles,
        more_columns=layout.other_column is not None,
        message=layout.message,
        ordered=True,
        rows_are_lines=True,
    )


def _layout_of(head: pl.Series, request: Request) -> LineLayout:
    if request.options.pattern:
        return _by_pattern(request.options.pattern)
    if times := time_keys(head):
        return logfmt_layout(head, times, request)
    if head.str.contains('] "', literal=True).any() and most(head.filter(text_after_time(head).is_not_null()), _ACCESS):
        return _access_log()
    return timed_layout(head, request)


def _select(frame: pl.DataFrame, layout: LineLayout, wanted: list[str]) -> pl.DataFrame:
    columns = layout.columns
    if layout.other_column:
        columns = {name: layout.other_column(name) for name in wanted} | columns
    if layout.amend_steps:
        frame = layout.amend_steps(frame)
    return on_all_cores(frame, *(columns[name].alias(name) for name in wanted))


def _by_pattern(pattern: str) -> LineLayout:
    check_pattern(pattern, "--pattern")
    names = [name for name in re.findall(r"\(\?P?<([A-Za-z_][\w.\[\]]*)>", pattern) if name]
    if not names:
        raise EpimineError(r"--pattern has no named groups. Write it like '^(?P<time>\S+) (?P<message>.*)'.")
    event = "event" if "event" in names else "message"
    return LineLayout(
        "log lines, by --pattern",
        LINE.str.contains(pattern),
        {name: pl.col("groups").struct.field(name) for name in names},
        {"groups": LINE.str.extract_groups(pattern)},
        Roles(*([name] if name in names else [] for name in ("time", event, "group"))),
    )


def _access_log() -> LineLayout:
    layout = _by_pattern(_ACCESS)
    route = layout.columns["path"].str.replace_all(r"/(?:[0-9]+|[^/]*[0-9][^/]*[0-9][^/]*)(?-u:\b)", "/" + MASK)
    return replace(
        layout,
        form="a web server's access log",
        starts=LINE.str.contains(r"\S"),  # it has no continuation lines, so any other line is broken
        columns=layout.columns | {"route": route},
        roles=Roles(["time"], ["method", "route", "status"]),
    )


def _plain(lines: list[str]) -> pl.Series:
    return _plain_lines("".join(f"{line[:_LONGEST_IN_HEAD]}\n" for line in lines), as_typed=False)


def _plain_lines(block: str, as_typed: bool) -> pl.Series:
    """Lines without colours and, unless a user's pattern is to match them, without a word processor's punctuation."""
    if not as_typed and not block.isascii():
        block = _TYPESET_APOSTROPHE.sub("'", block).replace(" \u2013 ", " - ").replace(" \u2014 ", " - ")
    lines = lines_of(block.replace("\u00a0", " "))
    return lines.str.replace_all(COLOUR_CODE, "") if "\x1b" in block else lines
