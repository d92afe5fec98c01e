"""Tables whose columns have types: Polars, pandas, Arrow and Parquet."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.table import Piece, Request, Table, numbered


def open_frame(table: Any, request: Request) -> Table:
    if isinstance(table, pl.LazyFrame):
        return _open_lazy(table, "a Polars query", request)
    if hasattr(type(table), "to_frame"):  # a series; a pandas one may have its times as its index
        table = table.to_frame()
    if hasattr(table, "reset_index"):
        return _open_pandas(table, request)
    try:
        frame = pl.DataFrame(table, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise _unreadable(request, error) from error
    return Table("a table", frame.columns, lambda wanted: _slices(frame[wanted], request))


def open_parquet(file: str | bytes, request: Request) -> Table:
    return _open_lazy(pl.scan_parquet(file, glob=False, hive_partitioning=False), "Parquet", request)


def _open_lazy(query: pl.LazyFrame, form: str, request: Request) -> Table:
    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        chosen = query.select(pl.nth([columns.index(name) for name in wanted]))
        try:
            yield chosen.clear().collect()  # the columns' types, even if there are no rows
            yield from chosen.collect_batches(chunk_size=request.batch_rows)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _unreadable(request, error) from error

    try:
        columns = query.collect_schema().names()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _unreadable(request, error) from error
    return Table(form, columns, lambda wanted: _pieces(frames(wanted)))


def _open_pandas(table: Any, request: Request) -> Table:
    named_index = any(name is not None and name not in table.columns for name in table.index.names)
    if named_index or table.index.dtype.kind == "M":
        if table.index.names == [None] and "time" not in table.columns:
            table = table.rename_axis("time")
        table = table.reset_index(drop=table.index.name in table.columns)
    columns = list(map(str, table.columns))

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        frame = pl.DataFrame({name: _from_pandas(table.iloc[:, columns.index(name)]) for name in wanted})
        return _slices(frame, request)

    return Table("a pandas table", columns, pieces)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype != object:
        try:
            return pl.from_pandas(column)  # type: ignore[return-value]
        except (ImportError, TypeError, ValueError):  # it needs PyArrow, which pandas does not
            pass
    # A column of objects may mix types, and dates of several zones.
    texts = [None if missing else str(value) for value, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _slices(frame: pl.DataFrame, request: Request) -> Iterator[Piece]:
    return _pieces(frame.iter_slices(request.batch_rows) if frame.height else [frame])


def _pieces(frames: Iterable[pl.DataFrame]) -> Iterator[Piece]:
    rows = 0
    for frame in frames:
        yield Piece(frame, numbered(rows + 1, frame.height), rows + frame.height)
        rows += frame.height


def _unreadable(request: Request, error: BaseException) -> EpimineError:
    return EpimineError(f"Cannot read {request.name} as a table: {str(error).partition(chr(10))[0]}")
