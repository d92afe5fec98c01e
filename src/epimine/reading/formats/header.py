"""Finding a table's header below titles and comments, and the separator that it uses."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from epimine.errors import EpimineError
from epimine.reading.columns import looks_like_data, names_the_roles
from epimine.reading.table import Request, Roles
from epimine.reading.text import shown

HEAD_LINES = 200
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
FIELDS_DIRECTIVE = re.compile(r"(?m)^#(?:fields\t|Fields:[ \t]*)(.+)")

_LONGEST_HEADER = 100_000  # characters
# After "Level" or "Keywords". The Windows Event Viewer gives its last column, the message, no name.
_EVENT_VIEWER_NAMES = ["Date and Time", "Source", "Event ID", "Task Category"]
_W3C_TYPE = ("cs-method", "cs-uri-stem", "sc-status")
_ZEEK_TYPES = ("note", "name", "service")  # of notice.log, weird.log and conn.log


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines: int  # above the data
    skipped: int = 0  # of those, the titles and comments
    roles: Roles = Roles()  # those that the program which wrote the table is known to mean
    has_directives: bool = False  # whether lines that begin with # are no rows, wherever they stand


class _Row(NamedTuple):
    fields: list[str]
    start: int  # the place of its first line
    end: int  # and of the line after its last
    is_open: bool  # whether a quote is still open where the lines end


def find_header(lines: Sequence[str], request: Request) -> Header | None:
    """The line that names the times and the types, if there is one, or the header that the user gives."""
    if request.options.header:
        return _given_header(lines, request)
    if header := _directive_header(lines):
        return header
    separators = _separators(request)
    found = None
    for place, line in enumerate(lines):
        rows = ((_row_at(lines, place, separator), separator) for separator in separators)
        headers = [_header(row, lines, s) for row, s in rows if not row.is_open and is_header(row.fields, request)]
        if not request.need_time and not request.options.event:  # then a row of data may pass for a header
            above = [other for other in lines[:place] if _is_content(other)]
            headers = [h for h in headers if all(len(_split(other, h.separator)) != len(h.names) for other in above)]
        if headers and _is_content(line):
            return max(headers, key=lambda header: len(header.names))
        if headers:  # NumPy comments its header out; a comment may also just list the columns
            found = max(headers, key=lambda header: len(header.names))
        elif found and _is_content(line):
            if len(_row_at(lines, place, found.separator).fields) == len(found.names):
                return found
            found = None
    return None


def _given_header(lines: Sequence[str], request: Request) -> Header | None:
    """The names of `--header`. A first line that begins with # is a comment, unless it is formed as the rows are."""
    names = [name.strip() for name in str(request.options.header).split(",")]
    plain = next((place for place, line in enumerate(lines) if line.strip() and line[0] != "#"), None)
    if plain is None:
        plain = next((place for place, line in enumerate(lines) if re.match(r"#\d", line)), None)
    if plain is None:
        return None
    separator = min(_separators(request), key=lambda s: abs(len(_row_at(lines, plain, s).fields) - len(names)))
    form = _form(_row_at(lines, plain, separator).fields)
    # A row that begins with its time is commented out by a #, whereas a name may begin with one.
    may_be_rows = range(plain) if any(form) and not form[0] else ()
    start = next((place for place in may_be_rows if _form(lines[place].split(separator)) == form), plain)
    return Header(names, separator, start, skipped=start)


def _form(fields: Sequence[str]) -> list[bool]:
    return [looks_like_data([field.strip(' "')]) for field in fields]


def _directive_header(lines: Sequence[str]) -> Header | None:
    """The `#fields` line of Zeek, or the `#Fields:` line of IIS and other writers of the W3C extended log format."""
    data = next((place for place, line in enumerate(lines) if _is_content(line)), len(lines))
    for place in reversed(range(data)):
        if directive := FIELDS_DIRECTIVE.match(lines[place]):
            separator = next((s for s in "\t," if s in directive[1]), " ")
            names = directive_names(directive[1], separator)
            if data < len(lines) and len(_split(lines[data].replace("\t", separator), separator)) < len(names):
                return None
            return Header(names, separator, place + 1, roles=_known_roles(names), has_directives=True)
    return None


def directive_names(text: str, separator: str) -> list[str]:
    return _split(text.strip(), separator)


def _known_roles(names: Sequence[str]) -> Roles:
    if request_parts := [name for name in _W3C_TYPE if name in names]:
        return Roles(["date", "time"] if {"date", "time"} <= {*names} else (), request_parts)
    if "ts" in names:
        return Roles(["ts"], [name for name in _ZEEK_TYPES if name in names][:1])
    return Roles()


def _header(row: _Row, lines: Sequence[str], separator: str) -> Header:
    names = [" ".join(name.split()) if "\n" in name else name for name in row.fields]
    header = Header(names, separator, row.end, skipped=row.start)
    if names[1:] == _EVENT_VIEWER_NAMES:
        has_message = all(len(other.fields) != len(names) for other in _rows(lines, row.end, separator))
        roles = Roles(["Date and Time"], ["Source", "Event ID"])
        return header._replace(names=[*names, "Message"] if has_message else names, roles=roles)
    if '"' not in lines[row.start] and _has_unnamed_last_column(
        _rows(lines, row.end, separator), len(names), separator
    ):
        return header._replace(names=[*names, f"column {len(names) + 1}"])
    return header


def _has_unnamed_last_column(rows: Iterable[_Row], width: int, separator: str) -> bool:
    """Whether every row has one more field, which is neither a row's number nor the rest of an unquoted value."""
    seen = []
    for row in rows:
        if not row.is_open:
            if len(row.fields) != width + 1:
                return False
            seen.append(row.fields)
    writer_quotes = any(separator in fields[-1] or "\n" in fields[-1] for fields in seen)
    return writer_quotes and not all(fields[0].isdigit() for fields in seen)


def is_header(names: Sequence[str], request: Request) -> bool:
    options = request.options
    plain = names_the_roles(names, options, request.need_time)
    return plain and (bool(options.event and (options.time or not request.need_time)) or not looks_like_data(names))


def likeliest_header(lines: Sequence[str], request: Request, sure: bool) -> Header | None:
    """The first full line that has as many fields as most. If `sure`, only when it is plainly above data."""
    best, best_score = None, (False, 0, 0)
    for separator in _separators(request):
        records = list(_rows(lines, 0, separator))
        rows = [record.fields for record in records]
        if not rows:
            continue
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        first = likeliest_row(rows, width)
        if first and len(_header(records[first - 1], lines, separator).names) == width > len(rows[first - 1]):
            first -= 1
        if sure and (width < 2 or looks_like_data(rows[first]) or len(rows[-1]) != width):
            continue
        if (score := (width > 1, count, width)) > best_score and (not sure or looks_like_data(rows[-1])):
            best, best_score = _header(records[first], lines, separator), score
    return best


def likeliest_row(rows: Sequence[Sequence[str]], width: int) -> int:
    """The first row of this width that is nearly as full as any. A spreadsheet pads its titles with empty fields."""
    fills = [sum(map(bool, row)) if len(row) == width else -1 for row in rows]
    return next(place for place, fill in enumerate(fills) if fill >= max(fills) * 0.6)


def _separators(request: Request) -> list[str]:
    given = request.options.separator
    if given is None:
        return list(SEPARATORS)
    separator = "\t" if given in ("tab", r"\t") else given
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise EpimineError(f"--separator must be one ASCII character, or the word tab; not {shown(given)}.")
    return [separator]


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _rows(lines: Sequence[str], start: int, separator: str) -> Iterator[_Row]:
    """The rows from a line on, without empty ones and comments."""
    while start < len(lines):
        if _is_content(lines[start]):
            row = _row_at(lines, start, separator)
            yield row
            start = row.end
        else:
            start += 1


def _row_at(lines: Sequence[str], start: int, separator: str) -> _Row:
    """The row that begins at a line. It goes on over later lines only if its quotes are regular."""
    is_open = False
    if '"' in lines[start]:
        later = (line[:_LONGEST_HEADER] + "\n" for line in lines[start:])
        reader = csv.reader(later, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            fields = next(reader)
            if reader.line_num > 1:
                return _Row([field.strip() for field in fields], start, start + reader.line_num, is_open=False)
        except csv.Error as error:
            is_open = ends_inside_quotes(error)
    return _Row(_split(lines[start], separator), start, start + 1, is_open)


def ends_inside_quotes(error: csv.Error) -> bool:
    return "unexpected end" in str(error)


def _split(line: str, separator: str) -> list[str]:
    line = re.sub(r"^ *#+ +(?=\w)", "", line[:_LONGEST_HEADER])
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
