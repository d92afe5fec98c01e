"""What the library that loads workbooks does not tell: merged cells, and how far a sheet reaches before loading."""

import html
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from posixpath import join, normpath
from typing import IO, NamedTuple
from xml.etree import ElementTree

import polars as pl

from epimine.errors import EpimineError
from epimine.reading.text import shown
from epimine.reading.unpacking import ZIP_MAGIC, check_unpacked_size, open_zip
from epimine.runtime.threads import one_ahead

MAX_CELLS = 100_000_000
# A sheet is loaded as the whole rectangle round its cells, at about 50 bytes a cell, so the rectangles may have this
# many cells, and one more for each byte of the sheets' own XML.
CELL_ALLOWANCE = 5_000_000

_FIRST_BYTES, _STEP_BYTES = 1 << 12, 1 << 19
_TAG = r"<(?:[A-Za-z0-9]+:)?"
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_ODS_TIME = re.compile(rb'office:time-value="PT(\d+)H(\d+)M(\d+)((?:\.\d+)?)S"')
# Only a span, or a run of empty cells or rows that a value follows, makes the slow walk through all cells worthwhile.
_ODS_NEEDS_WALK = (
    r"""(?s)-spanned=["'](?:[2-9]|\d\d)|rows-repeated=["']\d{3}.*value-type=|"""
    r"""columns-repeated=["']\d\d[^>]*(?:/>\s*<table:table-cell[^>]*)+value-type="""
)


class Merge(NamedTuple):
    """The first and last row and column of a merged range, from 0."""

    top: int
    left: int
    bottom: int
    right: int

    def moved(self, rows: int, columns: int) -> "Merge":
        return Merge(self.top + rows, self.left + columns, self.bottom + rows, self.right + columns)


class _Survey(NamedTuple):
    height: int
    width: int
    size: int  # about that of its XML, in bytes
    merges: list[Merge]


class Workbook:
    """A workbook's bytes. The library is given these and not a path, of which it would trust the suffix."""

    def __init__(self, file: str | bytes, name: str) -> None:
        self._name = name
        self.content = Path(file).read_bytes() if isinstance(file, str) else file
        self._ods: dict[str, _Survey] | None = None
        if not self.content.startswith(ZIP_MAGIC):  # the older format, whose sheets are small
            return
        with self._archive() as archive:
            members = archive.infolist()
            check_unpacked_size(name, sum(m.file_size for m in members), sum(m.compress_size for m in members))
            if "content.xml" in archive.namelist():
                xml = archive.read("content.xml")
                self._ods = dict(_ods_surveys(xml))
                if b"office:time-value" in xml:
                    self.content = _with_member(archive, "content.xml", _ods_times_as_text(xml))
        # The library loads every sheet of an OpenDocument file as it opens it.
        self._check_reach(self._ods or {})

    def survey(self, sheets: list[str]) -> dict[str, list[Merge]]:
        """The merged ranges of some sheets. Sheets that would fill the memory are refused."""
        surveys = self._ods or {}
        if self._ods is None and self.content.startswith(ZIP_MAGIC):
            with self._archive() as archive:
                members = _sheet_members(archive)
                surveys = {name: _xlsx_survey(archive.open(members[name])) for name in sheets if name in members}
            self._check_reach(surveys)
        return {name: survey.merges for name, survey in surveys.items()}

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with open_zip(self._name, self.content) as archive:
                yield archive
        except EpimineError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            ElementTree.ParseError,
            EOFError,
            KeyError,
            RuntimeError,
            ValueError,
        ) as error:
            raise EpimineError(f"Cannot read {self._name} as a workbook: {error}") from error

    def _check_reach(self, surveys: dict[str, _Survey]) -> None:
        limit = min(MAX_CELLS, CELL_ALLOWANCE + sum(survey.size for survey in surveys.values()))
        if sum(survey.height * survey.width for survey in surveys.values()) > limit:
            name, survey = max(surveys.items(), key=lambda item: item[1].height * item[1].width)
            raise EpimineError(
                f"The sheet {shown(name)} of {self._name} reaches to cell {_letters(survey.width)}{survey.height}, "
                f"past the limit of {limit:,} cells for a workbook of its size. "
                "Delete the stray cells, or save it as CSV."
            )


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The archive's file for each sheet that is kept as XML."""
    files = {name.lower(): name for name in archive.namelist()}
    if "xl/workbook.xml" not in files:
        return {}
    links = ElementTree.fromstring(archive.read(files["xl/_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): normpath(join("xl", link.get("Target", ""))).lstrip("/").lower() for link in links}
    members = {}
    for tag in re.findall(
        rf"""{_TAG}sheet\s((?:"[^"]*"|'[^']*'|[^>])*)>""", archive.read(files["xl/workbook.xml"]).decode()
    ):
        attributes = {key: value for key, _, value in re.findall(r"""(\w+)\s*=\s*(["'])(.*?)\2""", tag)}
        if (target := targets.get(attributes.get("id"))) in files:
            members[html.unescape(attributes["name"])] = files[target]
    return members


def _xlsx_survey(file: IO[bytes]) -> _Survey:
    """A sheet's own `<dimension>` may be absent or wrong, so its cells are searched, but only for ones further out."""
    height = width = size = 0
    text = ""
    for text in one_ahead(_whole_rows(file)):
        size += len(text)
        width = _widest(text, width)
        cell_end, row_start = ("</c>", "<row") if "</c>" in text else (":c>", ":row")  # tags may have a prefix
        if (last_value := text.rfind(cell_end)) >= 0:
            last_row = text[max(text.rfind(row_start, 0, last_value), 0) : last_value]
            numbers = re.findall(r"""\sr=["'][A-Z]*(\d+)""", last_row)
            height = max([height, *map(int, numbers)])
            if len(numbers) < 2:  # cells need not give their place, and then follow one another
                counts = pl.Series(text.split("row>")).str.count_matches(rf"{_TAG}c[ />]")
                width = max(width, *counts)
    ranges = re.findall(r"""mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""", text)  # listed after the last row
    merges = [Merge(int(top) - 1, _number(a) - 1, int(bottom) - 1, _number(b) - 1) for a, top, b, bottom in ranges]
    return _Survey(height, width, size, merges)


def _whole_rows(file: IO[bytes]) -> Iterator[str]:
    """A sheet's XML in pieces that end with a row, and then all that follows the rows. The first piece is short."""
    pending: list[bytes] = []
    step = _FIRST_BYTES
    while chunk := file.read(step):
        rows, end, rest = chunk.rpartition(b"row>")
        if end:
            yield b"".join([*pending, rows, end]).decode("latin-1")
            pending = []
        pending.append(rest)
        step = _STEP_BYTES
    yield b"".join(pending).decode("latin-1")


def _widest(text: str, width: int) -> int:
    """The last column that has a value in some rows, or `width` if that is later."""
    series = pl.Series([text])
    place = rf""" r=["']{_columns_after(width)}[0-9]+["']"""
    if not series.str.contains(place).item():
        return width
    cells = series.str.extract_all(f"{place}(?:[^>]*[^/>])?>").explode()
    return max([width, *map(_number, cells.str.extract("([A-Z]+)").drop_nulls().unique())])


def _columns_after(width: int) -> str:
    """A pattern for the letters of every later column."""
    letters = _letters(width)
    later = [
        f"{letters[:place]}[{chr(ord(letter) + 1)}-Z][A-Z]{{{len(letters) - place - 1}}}"
        for place, letter in enumerate(letters)
        if letter != "Z"
    ]
    return f"(?:{'|'.join([*later, f'[A-Z]{{{len(letters) + 1},}}'])})"


def _number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def _ods_surveys(xml: bytes) -> Iterator[tuple[str, _Survey]]:
    tables = pl.Series(xml.decode(errors="replace").split("</table:table>"))
    if not tables.str.contains(_ODS_NEEDS_WALK).any():
        return
    row = height = width = 0
    merges: list[Merge] = []
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag == f"{_ODS_TABLE}table-row":
            column, rows = 0, _ods_count(element, "rows-repeated")
            for cell in element:
                down, across = _ods_count(cell, "rows-spanned"), _ods_count(cell, "columns-spanned")
                if down * across > 1:
                    merges.append(Merge(row, column, row + down - 1, column + across - 1))
                column += _ods_count(cell, "columns-repeated")
                if _ODS_VALUE_TYPE in cell.attrib:
                    height, width = row + rows, max(width, column)
            row += rows
            element.clear()
        elif element.tag == f"{_ODS_TABLE}table":
            yield element.get(f"{_ODS_TABLE}name", ""), _Survey(height, width, len(xml) // len(tables), merges)
            row, height, width, merges = 0, 0, 0, []


def _ods_count(element: ElementTree.Element, kind: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{kind}", 1))


def _ods_times_as_text(xml: bytes) -> bytes:
    """The library gives no value for a cell that holds a time of day, so each becomes a text such as 15:09:26."""
    return _ODS_TIME.sub(
        lambda time: b'office:string-value="%02d:%02d:%02d%s"' % (int(time[1]), int(time[2]), int(time[3]), time[4]),
        xml,
    )


def _with_member(archive: zipfile.ZipFile, name: str, content: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for member in archive.namelist():
            copy.writestr(member, content if member == name else archive.read(member))
    return file.getvalue()
