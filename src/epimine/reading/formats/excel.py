"""Excel and OpenDocument workbooks. Cells are read as the text of their values, whatever their format shows."""

from collections.abc import Iterator

import fastexcel
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.formats.header import HEAD_LINES, is_header, likeliest_row
from epimine.reading.formats.workbooks import Merge, Workbook
from epimine.reading.table import Request, Table, TablePiece, numbered
from epimine.reading.text import shown
from epimine.reading.times.joining import DAY_ZERO


def open_excel(file: str | bytes, request: Request) -> Table | None:
    try:
        workbook = Workbook(file, request.name)
        book = fastexcel.read_excel(workbook.content)
        names = _candidates(book.sheet_names, request)
        merges = workbook.survey(names)
        sheets, left = {}, {}
        for name in names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            sheets[name] = sheet.to_polars()
            left[name] = sheet.selected_columns[0].absolute_index if sheet.width else 0
    except fastexcel.FastExcelError as error:
        raise EpimineError(f"Cannot read {request.name} as a workbook: {str(error).splitlines()[0]}") from error
    heads = {name: _head(cells) for name, cells in sheets.items() if cells.height}
    if not heads:
        return None
    plain = [name for name, head in heads.items() if any(is_header(row, request) for row in head)]
    if len(plain or heads) > 1:
        raise EpimineError(
            f"{request.name} has the sheets {', '.join(map(shown, heads))}. Say which to read with --sheet."
        )
    name = next(iter(plain or heads))
    if len(heads) > 1:
        request.note(f"Read only the sheet {shown(name)} of {request.name}; --sheet names another.")
    head, cells = heads[name], sheets[name]
    merged, first_column = merges.get(name, []), left[name]
    if request.options.header:
        above, columns = 0, [column.strip() for column in request.options.header.split(",")][: cells.width]
    else:
        places = (place for place, row in enumerate(head) if is_header(row, request))
        above = next(places, likeliest_row(head, cells.width)) + 1
        columns = head[above - 1]

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        filled = cells[above:].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().fill_null(False)
        below = [merge.moved(-above, -first_column) for merge in merged if merge.top >= above]
        frame = pl.DataFrame({name: _unmerged(cells[above:], columns.index(name), below) for name in wanted})
        frame = frame.filter(filled).select(pl.all().str.replace(DAY_ZERO, ""))
        lines = filled.arg_true().cast(pl.Int64).to_numpy() + above + 1
        yield TablePiece(frame, numbered(1, frame.height), frame.height, lines=lines)

    return Table(f"the sheet {shown(name)} of a workbook", columns, pieces)


def _candidates(names: list[str], request: Request) -> list[str]:
    sheet = request.options.sheet
    if sheet is None:
        return names
    if found := [name for name in names if name.strip().casefold() == sheet.strip().casefold()]:
        return found
    raise EpimineError(f"{request.name} has no --sheet {shown(sheet)}. Its sheets are {', '.join(map(shown, names))}.")


def _head(cells: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_LINES).rows()]


def _unmerged(cells: pl.DataFrame, column: int, merges: list[Merge]) -> pl.Series:
    """A column in which each cell of a merged range has the range's value, which is stored in its first alone."""
    values = cells[:, column]
    covering = [m for m in merges if 0 <= m.left <= column <= m.right and m.top < cells.height]
    if not covering:
        return values
    texts = values.to_list()
    for merge in covering:
        end = min(merge.bottom + 1, cells.height)
        texts[merge.top : end] = [cells.item(merge.top, merge.left)] * (end - merge.top)
    return pl.Series(texts, dtype=values.dtype)
