"""Logs that write one message in several lines. The joined line has the row of its last part, where it is whole."""

import polars as pl

from epimine.reading.formats.line_layout import LINE

# A container runtime cuts a long line into partial ones and a final one, and two streams may take turns.
CRI_FIELDS = r" std(?:out|err) [PF](?::\S+)?(?: |$)"
_CRI_START = rf"^\S+{CRI_FIELDS}"

# java.util.logging puts the time, class and method on one line, and the level, in the user's language, on the next.
JUL_LEVEL = r"\p{Lu}+:(?: |$)"
_JUL_HEADER = r"^\S+ [0-9]{1,2}, [0-9]{4} [0-9:]{7,8}(?:\s[AaPp][Mm])? \S+(?: \S+)?$"


def join_cri_parts(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    partial = lines["line"].str.contains(r"^\S+ std(?:out|err) P")
    if not partial.any():
        return lines, lines.clear()
    parts = lines.with_columns(final=~partial, start=LINE.str.extract(_CRI_START, 0).fill_null(""))
    parts = parts.with_columns(
        stream=pl.col("start").str.extract("std...", 0), text=LINE.str.strip_prefix(pl.col("start"))
    )
    parts = parts.with_columns(finals_to_come=pl.col("final").cum_sum(reverse=True).over("stream"))
    waiting = pl.col("finals_to_come") == 0
    messages = parts.filter(~waiting).group_by("stream", "finals_to_come")
    joined = messages.agg(line=pl.col("start").last() + pl.col("text").str.join(""), row=pl.col("row").last())
    return joined.select("line", "row").sort("row"), parts.filter(waiting).select("line", "row")


def looks_like_jul(head: pl.Series) -> bool:
    dated = head.str.contains(r"^\S+ [0-9]{1,2}, [0-9]{4} [0-9]")
    # A pipe may have delivered no more than the first line.
    level_follows = head.str.contains(f"^{JUL_LEVEL}").shift(-1).fill_null(head.str.contains(r" \w+\.\w+\.\S+ \S+$"))
    return 2 * (head.str.contains(_JUL_HEADER) & level_follows).sum() > dated.sum()


def join_jul_lines(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    header = lines["line"].str.contains(_JUL_HEADER)
    second = header.shift(1, fill_value=False) & lines["line"].str.contains(f"^{JUL_LEVEL}")
    joined = lines.with_columns(line=pl.when(second).then(LINE.shift(1) + " " + LINE).otherwise(LINE))
    # A header waits for its next line, which the last one has yet to get.
    taken = header & second.shift(-1, fill_value=True)
    return joined.filter(~taken), lines.tail(1).filter(header.tail(1))
