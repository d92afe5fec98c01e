"""Sequences that have no times: a line of items, or a list of them in Python, is a group.

An item's time is its position, from 1. Its row is the number of its line or list, which also names its group.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.reading.table import Request, Roles, Table, TablePiece, numbered
from epimine.reading.text import as_text, by_distinct, lines_of, tidy

_ROLES = Roles(["position"], ["item"], ["sequence"])


def open_sequences(blocks: Iterator[str], request: Request) -> Table:
    separator = request.options.separator

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        before = 0
        for block in blocks:
            lines = lines_of(block)
            lists = lines.str.split(separator) if separator else lines.str.extract_all(r"\S+")
            owners = np.repeat(np.arange(len(lines)), lists.list.len().to_numpy())
            items = by_distinct(lists.explode().drop_nulls(), tidy)[0]
            # Rows that are padded to one width end in separators with nothing between them.
            is_item = (items != "").to_numpy()
            yield _piece(items.filter(is_item), np.bincount(owners[is_item], minlength=len(lines)), before, request)
            before += len(lines)

    return Table("sequences", list(chain(*_ROLES)), pieces, _ROLES, rows_are_lines=True)


def open_lists(lists: Sequence[Sequence[Any]], request: Request) -> Table:
    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        totals, first = np.cumsum(lengths), 0
        while first < len(lists):
            stop = int(np.searchsorted(totals, totals[first] + request.batch_rows, side="right"))
            items = _texts(list(chain.from_iterable(lists[first:stop])))
            yield _piece(items, lengths[first:stop], first, request)
            first = stop

    return Table("lists of items", list(chain(*_ROLES)), pieces, _ROLES)


def _texts(items: list[Any]) -> pl.Series:
    for kind in set(map(type, items)):
        if not issubclass(kind, str | Number | None):
            raise EpimineError(
                f"The items of a list of lists are texts or numbers, and one is a {kind.__name__}. "
                "Give events that have times as a table."
            )
    try:
        return as_text(pl.Series(items))
    except (TypeError, OverflowError):  # they are of several types
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


def _piece(items: pl.Series, lengths: NDArray[np.int64], before: int, request: Request) -> TablePiece:
    """Of consecutive sequences, which come after so many others."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    names = pl.Series(numbered(before + 1, len(lengths))).cast(pl.String)
    columns = {
        "position": numbered(1, len(items)) - (np.cumsum(lengths) - lengths)[owners],
        "item": items,
        "sequence": (f"{request.name}:" + names if request.several else names).gather(owners),
    }
    return TablePiece(pl.DataFrame(columns), owners + before + 1, before + len(lengths))
