"""Workbooks give what their cells show, whatever their name, and none fills the memory."""

import io
import re
import zipfile

import pytest
import xlsxwriter

from epimine import EpimineError


def xlsx(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Read me")
        fill(book.add_worksheet("R&D"))
    return file.getvalue()


def rewritten(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, change(text) if "worksheets/" in name else text)
    return file.getvalue()


def ods(*rows):
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def row(*cells, repeated=1):
    cells = (text if text.startswith("<") else cell(text) for text in cells)
    return f'<table:table-row table:number-rows-repeated="{repeated}">{"".join(cells)}</table:table-row>'


def cell(text, more='office:value-type="string"'):
    return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"


def empty(count):
    return f'<table:table-cell table:number-columns-repeated="{count}"/>'


@pytest.mark.parametrize(("top", "left"), [(0, 0), (3, 2)])
def test_a_merged_value_belongs_to_each_of_its_rows(events, top, left):
    def fill(sheet):
        sheet.merge_range(top, left, top, left + 2, "Alarm times")
        sheet.write_row(top + 1, left, ["site", "time", "event"])
        sheet.merge_range(top + 2, left, top + 4, left, "north")
        sheet.merge_range(top + 3, left + 1, top + 4, left + 1, "2")
        sheet.merge_range(top + 3, left + 2, top + 4, left + 2, "B")
        sheet.write_row(top + 2, left + 1, [1, "A"])
        sheet.write_row(top + 5, left + 1, [3, "C"])

    assert events(xlsx(fill), by="site") == [("1", "A", "north"), ("2", "B", "north"), ("3", "C", "")]


def test_merged_cells_in_opendocument(events):
    north = cell("north", 'office:value-type="string" table:number-rows-spanned="2"')
    content = ods(
        row(empty(1024), repeated=2),
        row(empty(1), "site", "time", "event"),
        row(empty(1), north, "1", "A", empty(1020)),
        row(empty(1), "<table:covered-table-cell/>", "2", "B"),
        row(empty(1024), repeated=1_000_000),
    )
    assert events(content, by="site") == [("1", "A", "north"), ("2", "B", "north")]


def test_times_of_day_in_opendocument(events):
    day = cell("14/03", 'office:value-type="date" office:date-value="2024-03-14"')
    times = [cell("3 PM", f'office:value-type="time" office:time-value="{t}"') for t in ("PT15H09M26S", "PT0H0M1.5S")]
    content = ods(row("date", "time", "event"), *(row(day, time, "A") for time in times))
    assert events(content, "split.ods") == [("2024-03-14 15:09:26", "A"), ("2024-03-14 00:00:01.500000", "A")]


def two_rows(sheet):
    for place, values in enumerate([("time", "event", "ack"), (1, "A", True), (2, "B", False)]):
        sheet.write_row(place, 0, values)


@pytest.mark.parametrize("name", ["really_xlsx.xls", "log.ods", "log.xlsb"])
def test_a_workbook_is_known_by_its_content(events, name):
    assert events(xlsx(two_rows), name, where="ack!=TRUE") == [("2", "B")]


@pytest.mark.parametrize("dimension", ['<dimension ref="A1:CV999999"/>', '<dimension ref="A1"/>', ""])
@pytest.mark.parametrize("strays", [["CV999999"], ["CV2", "A999999"]])
def test_stray_cells_are_refused_before_they_fill_the_memory(events, dimension, strays):
    def fill(sheet):
        two_rows(sheet)
        for stray in strays:
            sheet.write(stray, "note")

    content = rewritten(xlsx(fill), lambda text: re.sub("<dimension [^>]*>", dimension, text))
    with pytest.raises(EpimineError, match=r"'R&D' .* CV999999, past the limit"):
        events(content)


def test_a_stray_cell_in_opendocument(events):
    content = ods(row("time", "event"), row(empty(100), repeated=200_000), row(empty(99), "note"))
    with pytest.raises(EpimineError, match="CV200002, past the limit"):
        events(content)


def test_a_far_cell_with_only_a_style_does_no_harm(events):
    far = '<row r="1000000"><c r="XFD1000000" s="0"/></row></sheetData>'
    content = rewritten(
        xlsx(two_rows), lambda text: text.replace("</sheetData>", far).replace("A1:C3", "A1:XFD1000000")
    )
    assert events(content) == [("1", "A"), ("2", "B")]


@pytest.mark.parametrize("way", ["plain", "prefixed", "cells without places"])
def test_a_long_sheet_is_searched_to_its_end(events, way):
    def fill(sheet):
        sheet.write_row(0, 0, ["time", "event", *map(str, range(60))])
        for time in range(1, 300):
            sheet.write_row(time, 0, [time, "A"])
        sheet.write("A999999", "note")

    def change(text):
        if way == "prefixed":
            return re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")
        return re.sub('<c r="[^"]*"', "<c", text) if way == "cells without places" else text

    with pytest.raises(EpimineError, match="BJ999999, past the limit"):
        events(rewritten(xlsx(fill), change))
