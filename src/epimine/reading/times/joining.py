"""One time from several columns: a date and a time of day, or alternatives of which each row has one."""

from collections.abc import Sequence

import polars as pl

from epimine.reading.text import as_text, tidy

# A spreadsheet holds a time of day as one on its day zero, and a date as its midnight.
DAY_ZERO = r"^(?:1899-12-3[01]|1904-01-01) "
_MIDNIGHT = r"(?i)^(\S*[0-9][-/.]\w+[-/.][0-9]+)[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)?\sAM)$"
_DATE_AND_CLOCK = r"(?i)(?:[0-9][-/. ]\w+[-/. ][0-9]+|[a-z]{3} +[0-9]{1,2})[T ,:_]+[0-9]{1,2}:[0-9]{2}"
_SAMPLE = 100


def joined_time(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """One value for each row's time. A date beside an empty time of day is not midnight, but no time."""
    if len(columns) == 1:
        return frame[columns[0]]
    texts = [tidy(as_text(frame[name])).replace("", None) for name in columns]
    if _are_alternatives(texts):
        types = {frame[name].dtype for name in columns} - {pl.Null()}
        typed = len(types) == 1 and types.pop().is_temporal()  # which keeps their zone
        return frame.select(pl.coalesce([frame[name] for name in columns] if typed else texts)).to_series()
    return pl.select(pl.concat_str([_bare(text).fill_null("(empty)") for text in texts], separator=" ")).to_series()


def _are_alternatives(texts: list[pl.Series]) -> bool:
    """Whether each column that is not empty holds whole dates and times, rather than dates or times of day."""
    samples = [text.drop_nulls().head(_SAMPLE) for text in texts]
    clocked = [sample.str.contains(_DATE_AND_CLOCK) & ~sample.str.contains(DAY_ZERO) for sample in samples]
    if any(2 * which.sum() < len(which) for which in clocked):
        return False
    # Midnights alone may be dates, unless no row has a second value to join to one.
    whole = [_bare(sample).str.contains(_DATE_AND_CLOCK).any() for sample in samples if len(sample)]
    return all(whole) or (any(whole) and not pl.select(pl.all_horizontal(t.is_not_null() for t in texts).any()).item())


def _bare(texts: pl.Series) -> pl.Series:
    return texts.str.replace(DAY_ZERO, "").str.replace(_MIDNIGHT, "$1")
