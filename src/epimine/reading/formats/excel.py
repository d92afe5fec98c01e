"""Excel and OpenDocument workbooks. Cells are read as the text of their values, whatever their format shows."""

import re
from collections.abc import Iterator

import fastexcel
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.formats.header import HEAD_LINES, is_header, likeliest_row
from epimine.reading.sources import check_unpacked_size, open_zip
from epimine.reading.table import Piece, Request, Table, numbered
from epimine.reading.text import shown

MAX_CELLS = 100_000_000


def open_excel(file: str | bytes, request: Request) -> Table | None:
    try:
        _check_size(file, request.name)
        book = fastexcel.read_excel(file)
        names = _candidates(book.sheet_names, request)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars() for name in names
        }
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
    if request.options.header:
        above, columns = 0, [column.strip() for column in request.options.header.split(",")][: cells.width]
    else:
        places = (place for place, row in enumerate(head) if is_header(row, request))
        above = next(places, likeliest_row(head, cells.width)) + 1
        columns = head[above - 1]

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        filled = cells[above:].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().fill_null(False)
        frame = pl.DataFrame({name: cells[above:, columns.index(name)] for name in wanted}).filter(filled)
        lines = filled.arg_true().cast(pl.Int64).to_numpy() + above + 1
        yield Piece(frame, numbered(1, frame.height), frame.height, lines=lines)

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


def _check_size(file: str | bytes, name: str) -> None:
    """Refuse a workbook that would fill the memory: a sheet is loaded as the whole rectangle round its cells."""
    try:
        archive = open_zip(name, file)
    except EpimineError:  # the older format is no archive, and a damaged one is refused on opening
        return
    with archive:
        members = archive.infolist()
        check_unpacked_size(name, sum(m.file_size for m in members), sum(m.compress_size for m in members))
        for member in (member for member in members if re.search(r"worksheets/[^/]*\.xml$", member.filename)):
            try:
                start = archive.open(member).read(4096)
            except Exception:
                return
            if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', start):
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MAX_CELLS:
                    raise EpimineError(
                        f"A sheet of {name} reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{MAX_CELLS:,} cells. Delete the stray cells, or save it as CSV."
                    )
