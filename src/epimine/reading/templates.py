"""Messages become types: what varies from one to the next is masked, and every other word stays."""

from collections.abc import Sequence

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.text import shown

MASK = "<*>"
COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"

_EDGE = r"(?-u:\b)"
_HEX = "[0-9a-fA-F]"
_TO_END = r"""[^\s"'<>()\[\]{},;]*[^\s"'<>()\[\]{},;.:]"""
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# At one place the first that fits wins. None has a group, so that one pass of an automaton finds them all.
_VARIABLES = "|".join(
    (
        rf"{_EDGE}[a-z]+://{_TO_END}",  # URL
        rf"{_EDGE}[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",  # mail address
        rf"{_EDGE}(?:[a-z0-9-]+\.)+(?:[a-z0-9-]+\.(?:net|io|de|uk|fr|cn|jp)|com|org|edu|gov|local|internal){_EDGE}",
        rf"(?-u:\B)(?:~|\.\.?)?/{_TO_END}",  # path; the slash of "I/O" follows a letter
        rf"(?:{_EDGE}[A-Za-z]:|\\)\\{_TO_END}",  # Windows path
        rf"{_EDGE}(?:[A-Za-z0-9_.-]+/)+[A-Za-z0-9_-]+\.[a-z][a-z0-9]{{0,6}}{_EDGE}",  # relative path of a file
        rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",  # UUID
        rf"{_EDGE}{_HEX}{{1,4}}(?:(?:::?{_HEX}{{1,4}}){{2,}}|(?:-{_HEX}{{2}}){{5}}){_EDGE}",  # IPv6 or MAC address
        rf"{_EDGE}(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:[0-9]+ )?)?{_MONTH} +[0-9]+",  # date in words
        rf"0[xX]{_HEX}+|{_HEX}{{12,}}|{_EDGE}{_HEX}{{8,}}{_EDGE}",
        rf"{_EDGE}[0-9]+(?:[.:][0-9]+)+(?:[eE][-+]?[0-9]+)?",  # decimal, IPv4 address, time of day
        rf"{_EDGE}{_HEX}*[0-9]{_HEX}*{_EDGE}",
        rf"{_EDGE}[A-Za-z]*[0-9]+[A-Za-z]+[0-9][A-Za-z0-9]*",  # an id: letters and digits take turns
        r"[0-9]+",
    )
)
_SIGNED = r"(^|[^A-Za-z0-9>])[-+]<\*>"
_RUN = r"<\*>(?:[ ,.:/_+-]*<\*>)+"
_ROWS_PER_TASK = 2_000


def check_pattern(pattern: str, option: str) -> None:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error: ")), "error: it is too large")
        raise EpimineError(
            f"{option} {shown(pattern)} is not a regular expression: {cause.removeprefix('error: ')}."
        ) from error


def check_mask(pattern: str) -> None:
    check_pattern(pattern, "--mask")
    if pl.Series([""]).str.contains(pattern).item():
        raise EpimineError(f"--mask {shown(pattern)} matches empty text, and so everywhere. Write + for *.")


def templates(messages: pl.Series, masks: Sequence[str]) -> pl.Series:
    """The template of each message's first line. The user's `masks` apply first."""
    masked = pl.first().str.replace_all(rf"(?s)\n.*|{COLOUR_CODE}", "")
    for pattern in (*masks, _VARIABLES):
        masked = masked.str.replace_all(pattern, MASK)
    found = on_all_cores(messages.to_frame(), masked).to_series()
    distinct = found.unique()
    tidied = distinct.str.replace_all(r"\s+", " ").str.replace_all(_SIGNED, "${1}" + MASK).str.replace_all(_RUN, MASK)
    return found.replace_strict(distinct, tidied.str.strip_chars())


def on_all_cores(frame: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
    """`frame.select(columns)`, for expressions that work row by row and are slow enough to share out."""
    tasks = min(pl.thread_pool_size(), frame.height // _ROWS_PER_TASK)
    if tasks < 2:
        return frame.select(columns)
    parts = frame.iter_slices(-(-frame.height // tasks))
    return pl.concat(pl.collect_all([part.lazy().select(columns) for part in parts], engine="in-memory"))
