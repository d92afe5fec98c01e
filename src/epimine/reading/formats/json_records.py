"""JSON Lines, and a JSON array of objects. A nested value is the column `outer.inner`; numbers keep their digits."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.table import Fault, Piece, Request, Table, numbered, text_frame
from epimine.reading.text import UNDECODED, shown

Path = tuple[str, ...]

_HEAD_RECORDS = 200
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)
_SURROGATE = re.compile("[\ud800-\udfff]")


def open_json(blocks: Iterator[str], request: Request) -> Table:
    head = next(blocks)
    if re.match(r"\s*\[", head):
        return _open_array("".join(chain([head], blocks)), request)
    lines = head.split("\n", _HEAD_RECORDS)[:_HEAD_RECORDS]
    if head.lstrip().startswith("{\n"):
        raise EpimineError(f"{request.name} spreads an object over lines. Give one object a line, or an array of them.")
    paths = _paths([record for record in map(_record, lines) if record])
    if not paths and not request.options.event:
        raise EpimineError(f"{request.name} is not JSON Lines or a JSON array. It begins with {shown(head.lstrip())}.")

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        chosen = {name: paths.get(name) for name in wanted}
        rows = lines = 0
        for block in chain([head], blocks):
            count = block.count("\n")
            frame = _in_bulk(block, chosen)
            if frame is not None and frame.height == count:
                piece = Piece(frame, numbered(rows + 1, count), rows + count, lines=numbered(lines + 1, count))
            else:
                piece = _line_by_line(block, chosen, rows, lines)
            rows, lines = piece.last_row, lines + count
            yield piece

    return Table("JSON Lines", list(paths), pieces, more_columns=True)


def _open_array(text: str, request: Request) -> Table:
    try:
        records = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise EpimineError(f"{request.name} is not valid JSON: {error}.") from error
    if odd := [place for place, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise EpimineError(f"Item {odd[0]} of {request.name} is not a JSON object, as each event must be.")
    paths = _paths(records[:_HEAD_RECORDS])

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        yield Piece(
            _frame(records, {name: paths.get(name) for name in wanted}), numbered(1, len(records)), len(records)
        )

    return Table("a JSON array", list(paths), pieces, more_columns=True)


def _paths(records: list[dict[str, Any]]) -> dict[str, Path]:
    """The keys that lead to each plain value of the records, by column name."""
    paths: dict[str, Path] = {}
    objects: list[tuple[Path, dict[str, Any]]] = [((), record) for record in records]
    for outer, record in objects:
        for key, value in record.items():
            if isinstance(value, dict):
                objects.append(((*outer, key), value))
            elif not _SURROGATE.search(name := ".".join((*outer, key))):
                paths.setdefault(name, (*outer, key))
    return paths


def _in_bulk(block: str, paths: dict[str, Path | None]) -> pl.DataFrame | None:
    """The columns of a block of valid objects. A path is None for a name that the first records lack."""
    if any(path is None and "." in name for name, path in paths.items()):
        return None
    known = {name: path or (name,) for name, path in paths.items()}
    if any(a != b and a == b[: len(a)] for a in known.values() for b in known.values()):
        return None
    # Polars would round a decimal to floating point, so these are made strings first.
    keys = "|".join(re.escape(json.dumps(path[-1], ensure_ascii=False)) for path in known.values())
    text = pl.Series([block])
    decimal = rf"((?:{keys})[ \t]*:[ \t]*)(-?[0-9]+[.eE][-+0-9eE]+)"
    if text.str.contains(decimal).item():
        text = text.str.replace_all(decimal, '${1}"${2}"')
    try:
        frame = pl.read_ndjson(text.cast(pl.Binary).item(), schema=_schema(list(known.values())))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    columns = {}
    for name, (first, *inner) in known.items():
        columns[name] = frame[first]
        for key in inner:
            columns[name] = columns[name].struct.unnest()[key]
    return pl.DataFrame(columns)


def _schema(paths: list[Path]) -> dict[str, Any]:
    inner = {path[0]: [other[1:] for other in paths if other[0] == path[0] and other[1:]] for path in paths}
    return {key: pl.Struct(_schema(rest)) if rest else pl.String for key, rest in inner.items()}


def _line_by_line(block: str, paths: dict[str, Path | None], row: int, lines_above: int) -> Piece:
    records, rows, lines, faults = [], [], [], []
    for line, text in enumerate(block[:-1].split("\n"), lines_above + 1):
        if not text.strip():
            continue
        row += 1
        if (record := _record(text)) is None:
            faults.append(Fault(row, f"The line {shown(text)} is not a JSON object.", line))
        else:
            records.append(record)
            rows.append(row)
            lines.append(line)
    return Piece(_frame(records, paths), np.array(rows, np.int64), row, faults, np.array(lines, np.int64))


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _frame(records: list[dict[str, Any]], paths: dict[str, Path | None]) -> pl.DataFrame:
    def value(record: Any, name: str, path: Path | None) -> str | None:
        for key in path or ([name] if name in record else name.split(".")):
            record = record.get(key) if isinstance(record, dict) else None
        if record is None:
            return None
        text = record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)
        return text if text.isascii() else _SURROGATE.sub(UNDECODED, text)

    return text_frame({name: [value(record, name, path) for record in records] for name, path in paths.items()})
