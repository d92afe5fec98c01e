"""Folders that hold one table in many files, as Spark, Hive, Arrow and Polars write them."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from epimine.errors import EpimineError

# The command line lists its sources before it has set the threads of Polars, so this module may not load that.
if TYPE_CHECKING:
    from epimine.reading.table import Table, TablePiece

_BOOKKEEPING = re.compile(r"_SUCCESS|_(?:common_)?metadata|_(?:started|committed)_\w+")
_UNFINISHED = re.compile(r"(?:^|/)_temporary/\d+/")
# These formats keep the files of deleted and replaced rows, and only their own log tells which.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_bookkeeping(path: str) -> bool:
    """Whether a file is one that a dataset's writer keeps for itself."""
    return bool(_BOOKKEEPING.fullmatch(os.path.basename(path)) or _UNFINISHED.search(Path(path).as_posix()))


def dataset_files(folder: str) -> list[str]:
    """The data files of a folder, which must be all Parquet, all in `key=value` folders, or marked as one job's."""
    for marker, kind in _VERSIONED.items():
        if os.path.isdir(os.path.join(folder, marker)):
            raise EpimineError(f"{folder} is a {kind} table, whose files may hold deleted rows. Export it as Parquet.")
    files = []
    for parent, folders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith(("_", "."))]
        files += [os.path.join(parent, name) for name in names if not name.startswith(("_", "."))]
    is_one_table = (
        os.path.exists(os.path.join(folder, "_SUCCESS"))
        or all(path.lower().endswith((".parquet", ".parq", ".pq")) for path in files)
        or all("=" in os.path.basename(os.path.dirname(path)) for path in files)
    )
    if not files or not is_one_table:
        raise EpimineError(f"{folder} is a folder. Name its files, as in '{os.path.join(folder, '*.csv')}'.")
    return sorted(files)


def with_folder_columns(table: "Table", path: str) -> "Table":
    """A file's table, with a column for each `key=value` folder that it lies in. Its own columns come first."""
    own = {name.casefold() for name in table.columns}
    values = {key: value for key, value in _folder_values(path).items() if key.casefold() not in own}
    if not values:
        return table

    def pieces(wanted: list[str]) -> Iterator["TablePiece"]:
        import polars as pl

        for piece in table.pieces([name for name in wanted if name not in values] or table.columns[:1]):
            added = (pl.repeat(values[key], pl.len(), dtype=pl.String).alias(key) for key in wanted if key in values)
            yield replace(piece, frame=piece.frame.with_columns(added))

    return replace(table, columns=[*table.columns, *values], pieces=pieces, derived=[*table.derived, *values])


def _folder_values(path: str) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in Path(os.path.abspath(path)).parent.parts)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, sign, value in pairs if key and sign}


def _refuse_unreadable(error: OSError) -> None:
    raise EpimineError(f"Cannot read {error.filename}: {error.strerror}.") from error
