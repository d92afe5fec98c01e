"""Finding the records in JSON: one a line, in an array, or under a key of an object that wraps them."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from epimine.errors import EpimineError
from epimine.reading.columns import names_the_roles
from epimine.reading.formats.json_values import (
    DECODER,
    JsonColumns,
    Path,
    Record,
    leaves,
    paths_in,
    record_in,
    value_at,
)
from epimine.reading.table import Fault, Request, Table, TablePiece, numbered
from epimine.reading.text import shown

_HEAD_RECORDS = 200
_JOURNAL_KEY = "__REALTIME_TIMESTAMP"  # journalctl writes it whichever fields are asked for
_REMARKS = ("//", "#", "```")  # comments and the fence of a pasted block, with which no JSON begins
_NOT_SPACE = re.compile(r"\S")


def open_json(blocks: Iterator[str], request: Request) -> Table | None:
    """None if there are no records."""
    head = next(blocks)
    lines = _first_lines(head)
    if len(lines) == 1 and not request.is_live and not _is_record(lines[0], request):
        # It may stand alone or be the first of many. A pipe is not waited for when that makes no difference.
        head += next(blocks, "")
        lines = _first_lines(head)
    if re.match(r"\s*\[", head):
        return _open_whole("".join(chain([head], blocks)), request)
    parsed = [record_in(line) for line in lines]
    objects = [record for record in parsed if record is not None]
    if parsed and parsed[0] is None and 2 * len(objects) < len(lines) and re.match(r"\s*\{", head):
        if not request.is_live:
            return _open_whole("".join(chain([head], blocks)), request)
        if lines[0].rstrip().endswith(("{", "[")):
            raise EpimineError(f"{request.name} spreads an object over lines. Give one a line, as jq -c writes them.")
    if not any(objects) and not request.options.event:
        raise EpimineError(f"{request.name} is not JSON Lines or a JSON array. It begins with {shown(head.lstrip())}.")
    alone = len(lines) == 1 and not request.is_live
    if alone and objects and (rows := _rows_of_table(objects[0])):
        return _held("a JSON table", rows)
    wrapper = _wrapper(objects, alone, request)
    records = _unwrapped(objects, wrapper)
    if alone and wrapper:
        return _held(_form_under(wrapper), records)

    def pieces(columns: JsonColumns) -> Iterator[TablePiece]:
        rows = lines = 0
        for block in chain([head], blocks):
            count = block.count("\n")
            frame = None if wrapper else columns.of_lines(block, count)
            if frame is not None:
                piece = TablePiece(frame, numbered(rows + 1, count), rows + count, lines=numbered(lines + 1, count))
            else:
                piece = _line_by_line(block, columns, wrapper, rows, lines)
            rows, lines = piece.last_row, lines + count
            yield piece

    return _table(_form_under(wrapper) if wrapper else "JSON Lines", records, pieces)


def _first_lines(head: str) -> list[str]:
    lines = (match[0] for match in re.finditer(r"\S.*", head))
    return list(islice((line for line in lines if not line.startswith(_REMARKS)), _HEAD_RECORDS))


def _is_record(line: str, request: Request) -> bool:
    """Whether a line is one event, even if no other follows."""
    record = record_in(line)
    return record is not None and not _rows_of_table(record) and not _wrapper([record], alone=True, request=request)


def _open_whole(text: str, request: Request) -> Table | None:
    """Arrays and objects that follow one another, whatever their lines."""
    items: list[Any] = []
    place = 0
    while start := _NOT_SPACE.search(text, place):
        try:
            document, place = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise EpimineError(f"{request.name} is not valid JSON: {error}.") from error
        items += document if isinstance(document, list) else [document]
    _check_objects(items, request)
    is_array = re.match(r"\s*\[", text) is not None
    alone = len(items) == 1 and not is_array
    if alone and (rows := _rows_of_table(items[0])):
        return _held("a JSON table", rows)
    wrapper = _wrapper(items[:_HEAD_RECORDS], alone, request)
    if not wrapper:
        return _held("a JSON array" if is_array else "JSON objects", items)
    for number, item in enumerate(items, 1):
        if _records_under(wrapper, item) is None:
            raise EpimineError(f"Item {number} of {request.name} {_lacks(wrapper)}")
    return _held(_form_under(wrapper), _unwrapped(items, wrapper))


def _check_objects(items: list[Any], request: Request) -> None:
    if odd := next((place for place, item in enumerate(items, 1) if not isinstance(item, dict)), None):
        raise EpimineError(f"Item {odd} of {request.name} is not a JSON object, as each event must be.")


def _wrapper(objects: Sequence[Record], alone: bool, request: Request) -> Path:
    """The keys under which the objects hold the records, or none if they are the records."""

    def name_the_roles(records: Sequence[Record]) -> bool:
        return names_the_roles(list(paths_in(records[:_HEAD_RECORDS])), request.options, request.need_time)

    paths = {path: None for path, value in leaves(objects) if _are_records(value)}
    if not paths:
        return ()
    are_events = name_the_roles(objects)
    if are_events and not alone:
        return ()
    likely = [path for path in paths if name_the_roles(_unwrapped(objects, path))]
    # A time and a type beside the list may be those of the export, but without others they make the only event.
    if not likely and not are_events and (alone or len(paths_in(objects)) == 1):
        likely = [path for path in paths if _unwrapped(objects, path) or len(paths_in(objects)) == 1]
    if len(likely) > 1:
        keys = [".".join(path) for path in likely]
        raise EpimineError(
            f"{request.name} has lists of records under {' and '.join(map(shown, keys))}. Name the columns of one with "
            f"--time and --event, or take it out first, as jq {shown('.' + keys[0])} does."
        )
    return likely[0] if likely else ()


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _records_under(wrapper: Path, outer: Record) -> list[Record] | None:
    if not wrapper:
        return [outer]
    value = value_at(outer, wrapper)
    return value if _are_records(value) else None


def _unwrapped(objects: Sequence[Record], wrapper: Path) -> list[Record]:
    return [record for outer in objects for record in _records_under(wrapper, outer) or ()]


def _form_under(wrapper: Path) -> str:
    return f"JSON records under {shown('.'.join(wrapper))}"


def _lacks(wrapper: Path) -> str:
    return f"has no list of objects under {shown('.'.join(wrapper))}."


def _rows_of_table(table: Record) -> list[Record]:
    """The records of a table that is saved by columns, or as names and rows, as pandas does; none for other objects."""
    names, rows = table.get("columns"), table.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(name, str) for name in names):
        fits = all(isinstance(row, list) and len(row) == len(names) for row in rows)
        return [dict(zip(names, row, strict=True)) for row in rows] if fits else []
    columns = list(table.values())
    if all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns):
        columns = [list(column.values()) for column in columns if all(map(str.isdigit, column))]
    if not all(isinstance(c, list) and len(c) == len(columns[0]) and not _are_records(c) for c in columns):
        return []
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def _held(form: str, records: list[Record]) -> Table | None:
    def pieces(columns: JsonColumns) -> Iterator[TablePiece]:
        yield TablePiece(columns.of_records(records), numbered(1, len(records)), len(records))

    return _table(form, records, pieces) if records else None


def _table(form: str, first_records: Sequence[Record], pieces: Callable[[JsonColumns], Iterator[TablePiece]]) -> Table:
    paths = paths_in(first_records[:_HEAD_RECORDS])

    def pieces_of(wanted: list[str]) -> Iterator[TablePiece]:
        return pieces(JsonColumns({name: paths.get(name) for name in wanted}, journal=_JOURNAL_KEY in paths))

    return Table(form, list(paths), pieces_of, more_columns=True)


def _line_by_line(block: str, columns: JsonColumns, wrapper: Path, row: int, lines_above: int) -> TablePiece:
    records, rows, lines, faults = [], [], [], []
    for line, text in enumerate(block[:-1].split("\n"), lines_above + 1):
        if not text.strip() or text.lstrip().startswith(_REMARKS):
            continue
        outer = record_in(text)
        found = None if outer is None else _records_under(wrapper, outer)
        if found is None:
            row += 1
            cause = _why_no_object(text) if outer is None else _lacks(wrapper)
            faults.append(Fault(row, f"The line {shown(text)} {cause}", line))
        for record in found or ():
            row += 1
            records.append(record)
            rows.append(row)
            lines.append(line)
    return TablePiece(columns.of_records(records), np.array(rows, np.int64), row, faults, np.array(lines, np.int64))


def _why_no_object(line: str) -> str:
    if re.search(r",\s*\}?\s*$", line):
        return "is not a JSON object: it ends with a comma that no value follows."
    return "is not a JSON object."
