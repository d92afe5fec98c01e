"""`steps` and `write`: what to do with a result."""

import os
from collections.abc import Iterable
from functools import partial
from typing import BinaryIO, get_args, overload

import polars as pl

from epimine.api.options import Path, public
from epimine.episodes import Episode
from epimine.errors import EpimineError, one_of, yes_or_no
from epimine.results.steps import step_lists
from epimine.results.writing import DataFormat, format_of, write_data
from epimine.runtime.files import check_target, replacing


@overload
def steps(column: str | pl.Expr, *, flat: bool = False) -> pl.Expr: ...  # type: ignore[overload-overlap]
@overload
def steps(column: pl.Series | Iterable[str | Episode | None], *, flat: bool = False) -> pl.Series: ...
@public
def steps(column: str | pl.Expr | Iterable[str | Episode | None], *, flat: bool = False) -> pl.Expr | pl.Series:
    """A column of episodes as lists of their steps.

    A step of one type is that type's name as the log has it, without quotes. Any other step keeps its notation.
    A pattern's bounds and absences are no steps, and are left out.

    Parameters
    ----------
    column
        A Polars or pandas series, or a list. A column's name or an expression gives an expression.
    flat
        List the type of every event instead, in the order of the text.

    Examples
    --------
    >>> epimine.steps(["A -> B", "A -> {B, C}"]).to_list()
    [['A', 'B'], ['A', '{B, C}']]
    >>> import polars as pl
    >>> pl.DataFrame({"episode": ["A -> {B, C}"]}).with_columns(types=epimine.steps("episode", flat=True)).rows()
    [('A -> {B, C}', ['A', 'B', 'C'])]
    """
    convert = partial(step_lists, flat=yes_or_no(flat, "flat"))
    if isinstance(column, str | pl.Expr):
        expression = pl.col(column) if isinstance(column, str) else column
        return expression.map_batches(convert, pl.List(pl.String), is_elementwise=True)
    if isinstance(column, pl.DataFrame) or not isinstance(column, Iterable):
        raise EpimineError(
            f"steps takes one column of episodes, such as table['episode'], not a {type(column).__name__}."
        )
    if not isinstance(column, pl.Series):
        # pandas marks a missing text with NaN or with a value of its own.
        texts = [str(each) if isinstance(each, str | Episode) else None for each in column]
        column = pl.Series("episode", texts, pl.String)
    return convert(column)


@public
def write(table: pl.DataFrame, output: Path | BinaryIO, *, format: DataFormat | None = None) -> None:
    """Write a result as the command's `-o` does. A named file is either whole or untouched.

    In CSV and JSON, durations are seconds. In CSV, a list is joined by spaces, and text that a spreadsheet would run
    as a formula gets an apostrophe before it.

    Parameters
    ----------
    table
        The result of any function.
    output
        A path, or a binary file.
    format
        "csv", "tsv", "json", "jsonl", "parquet" or "spmf", or for the table of `causes` "dot" or "graphml". The
        default goes by the path's ending.

    Examples
    --------
    >>> log = epimine.read({"time": [1, 2], "event": ["A", "B"]})
    >>> epimine.write(epimine.count(log, "A -> B", window=3), "found.txt", format="spmf")
    >>> from pathlib import Path
    >>> Path("found.txt").read_text().strip()
    'A -1 B -1 #SUP: 2'
    """
    if format is not None:
        one_of(format, "--format", get_args(DataFormat))
    if isinstance(output, str | os.PathLike):
        check_target(output, "-o", ())
        form = format or format_of(output)
        with replacing(output) as file:
            write_data(table, form, file)
    elif format is None:
        raise EpimineError("An open file has no ending to tell a format from. Add --format.")
    else:
        write_data(table, format, output)
