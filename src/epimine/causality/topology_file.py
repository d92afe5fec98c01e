"""Reading a topology: the first two columns of a file or a table, with or without a header."""

import csv
import re
from typing import Any

import polars as pl

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.formats.detect import open_table
from epimine.reading.naming import column_text
from epimine.reading.sources import Source, list_sources, open_content
from epimine.reading.table import Request
from epimine.reading.text import ENCODING_MEND, UNDECODED, decode, tidy
from epimine.runtime.messages import note

SIDES = {"group": pl.String, "neighbour": pl.String}

_BATCH_BYTES = 1 << 24
_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark in a further column
_LINES_JUDGED = 100
_PARQUET_OR_JSON = re.compile(rb'PAR1|\s*\[?\s*\{\s*"')
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")


def read_topology(source: Any, encoding: str) -> pl.DataFrame:
    """The columns group and neighbour, and may_be_header, which marks a file's first row."""
    if isinstance(source, list | tuple) and all(isinstance(pair, list | tuple) and len(pair) > 1 for pair in source):
        source = {side: [str(pair[place]) for pair in source] for place, side in enumerate(SIDES)}
    return pl.concat([_rows_of(each, encoding) for each in list_sources(source)])


def _rows_of(source: Source, encoding: str) -> pl.DataFrame:
    if source.table is not None:
        return _named_columns(source, ReadOptions()).with_columns(may_be_header=False)
    content = b"".join(open_content(source, _BATCH_BYTES).chunks)
    unpacked = Source(source.name, stream=iter([content]))
    if _PARQUET_OR_JSON.match(content):
        return _named_columns(unpacked, ReadOptions()).with_columns(may_be_header=False)
    # The search for a log's header goes by its times and types, so here it would pass over links.
    if _WORKBOOK.match(content):
        rows = _named_columns(unpacked, ReadOptions(header=",".join(SIDES)))
    else:
        rows = _text_rows("".join(decode([content], encoding, source.name)), source.name)
    return rows.with_columns(may_be_header=pl.int_range(pl.len()) == 0)


def _named_columns(source: Source, options: ReadOptions) -> pl.DataFrame:
    table = open_table(source, Request(source.name, options, False, _BATCH_BYTES, False, note, is_live=False))
    parts = [pl.DataFrame(schema=SIDES)]
    if table is None or not table.columns:
        return parts[0]
    if len(table.columns) < 2:
        raise _one_column(source.name)
    for piece in table.pieces(table.columns[:2]):
        if piece.faults:
            raise EpimineError(f"In the topology {source.name}, row {piece.faults[0].row:,}: {piece.faults[0].cause}")
        parts.append(pl.DataFrame([column_text(piece.frame, column) for column in table.columns[:2]], SIDES))
    return pl.concat(parts)


def _text_rows(text: str, name: str) -> pl.DataFrame:
    if UNDECODED in text or "\0" in text:
        raise EpimineError(f"The topology {name} is not a table of text in the log's encoding. {ENCODING_MEND}")
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("# ")]
    counts = {separator: sum(separator in line for line in lines[:_LINES_JUDGED]) for separator in _SEPARATORS}
    separator = max(counts, key=counts.__getitem__) if any(counts.values()) else " "
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise EpimineError(f"Cannot read the topology {name}: {error}. Check its quotes.") from error
    if rows and max(map(len, rows)) < 2:
        raise _one_column(name)
    first = 1 if rows and len(rows[0]) > 2 and not rows[0][0] else 0  # pandas and R write an index with no name
    pairs = pl.DataFrame([[*row[first:], "", ""][:2] for row in rows], SIDES, orient="row")
    return pl.DataFrame([tidy(column) for column in pairs])


def _one_column(name: str) -> EpimineError:
    return EpimineError(f"A topology needs two columns of groups, and {name} has one.")
