"""Tables whose columns have types: Polars, pandas, Arrow and Parquet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.table import Request, Table, TablePiece, numbered
from epimine.reading.times.typed_zones import (
    ParquetDates,
    names_odd_offset,
    offsets_allowed,
    pandas_in_known_zone,
    with_known_zones,
)


def open_frame(table: Any, request: Request) -> Table:
    if isinstance(table, pl.LazyFrame):
        return _open_lazy(table, "a Polars query", request)
    if hasattr(type(table), "to_frame"):  # a series; a pandas one may have its times as its index
        table = table.to_frame()
    if hasattr(table, "reset_index"):
        return _open_pandas(table, request)
    try:
        with offsets_allowed(names_odd_offset(str(getattr(table, "schema", "")))):
            frame = with_known_zones(pl.DataFrame(table, strict=False))
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise _unreadable(request, error) from error
    return _with_fields("a table", frame.schema, lambda chosen: _slices(frame.select(chosen), request))


def open_parquet(file: str | bytes, request: Request) -> Table:
    with _reading(request):
        dates = ParquetDates(file, request)
    query = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    with offsets_allowed(dates.has_odd_offset):
        return _open_lazy(query, "Parquet", request, dates)


def _open_lazy(query: pl.LazyFrame, form: str, request: Request, dates: ParquetDates | None = None) -> Table:
    def batches(chosen: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        yield chosen.clear().collect()  # the columns' types, even if there are no rows
        yield from chosen.collect_batches(chunk_size=request.batch_rows)

    def frames(columns: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        chosen = query.select(columns)
        with _reading(request):
            yield from dates.batches(chosen, batches(chosen)) if dates else batches(chosen)

    with _reading(request):
        schema = query.collect_schema()
    return _with_fields(form, schema, lambda chosen: _pieces(frames(chosen)))


@contextmanager
def _reading(request: Request) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _unreadable(request, error) from error


def _with_fields(form: str, schema: pl.Schema, pieces: Callable[[list[pl.Expr]], Iterator[TablePiece]]) -> Table:
    """A table in which each field of a struct is the column `outer.inner`, as it is in JSON."""

    def fields(name: str, column: pl.Expr, dtype: Any) -> Iterator[tuple[str, pl.Expr]]:
        if isinstance(dtype, pl.Struct):
            for place, field in enumerate(dtype.fields):
                yield from fields(f"{name}.{field.name}", column.struct[place], field.dtype)
        else:
            yield name, column.alias(name)

    found = [pair for place, (name, dtype) in enumerate(schema.items()) for pair in fields(name, pl.nth(place), dtype)]
    names, columns = [name for name, _ in found], dict(found)
    derived = [name for name in names if name not in schema]
    return Table(form, names, lambda wanted: pieces([columns[name] for name in wanted]), derived=derived)


def _open_pandas(table: Any, request: Request) -> Table:
    named_index = any(name is not None and name not in table.columns for name in table.index.names)
    if named_index or table.index.dtype.kind == "M":
        if table.index.names == [None] and "time" not in table.columns:
            table = table.rename_axis("time")
        table = table.reset_index(drop=table.index.name in table.columns)
    columns = list(map(str, table.columns))

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        frame = pl.DataFrame({name: _from_pandas(table.iloc[:, columns.index(name)]) for name in wanted})
        return _slices(frame, request)

    return Table("a pandas table", columns, pieces)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype != object:
        try:
            return pl.from_pandas(pandas_in_known_zone(column))  # type: ignore[return-value]
        except (ImportError, TypeError, ValueError):  # it needs PyArrow, which pandas does not
            pass
    # A column of objects may mix types, and dates of several zones.
    texts = [None if missing else str(value) for value, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def _slices(frame: pl.DataFrame, request: Request) -> Iterator[TablePiece]:
    return _pieces(frame.iter_slices(request.batch_rows) if frame.height else [frame])


def _pieces(frames: Iterable[pl.DataFrame]) -> Iterator[TablePiece]:
    rows = 0
    for frame in frames:
        yield TablePiece(frame, numbered(rows + 1, frame.height), rows + frame.height)
        rows += frame.height


def _unreadable(request: Request, error: BaseException) -> EpimineError:
    return EpimineError(f"Cannot read {request.name} as a table: {str(error).partition(chr(10))[0]}")
