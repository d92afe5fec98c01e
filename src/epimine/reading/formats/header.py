"""Finding a table's header below titles and comments, and the separator that it uses."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from epimine.errors import EpimineError
from epimine.reading.columns import looks_like_data, names_the_roles
from epimine.reading.table import Request
from epimine.reading.text import shown

HEAD_LINES = 200
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}

_LONGEST_HEADER = 100_000  # characters


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines: int  # above the data


def find_header(lines: Sequence[str], request: Request) -> Header | None:
    """The line that names the times and the types, if there is one, or the header that the user gives."""
    separators = _separators(request)
    if request.options.header:
        names = [name.strip() for name in request.options.header.split(",")]
        data = next((place for place, line in enumerate(lines) if line.strip() and line[0] != "#"), None)
        if data is None:
            return None
        return Header(names, min(separators, key=lambda s: abs(len(_split(lines[data], s)) - len(names))), data)
    found = None
    for place, line in enumerate(lines):
        splits = ((_split(line, separator), separator) for separator in separators)
        headers = [Header(names, s, place + 1) for names, s in splits if is_header(names, request)]
        if not request.need_time and not request.options.event:  # then a row of data may pass for a header
            above = [other for other in lines[:place] if other.strip() and not other.lstrip().startswith("#")]
            headers = [h for h in headers if all(len(_split(other, h.separator)) != len(h.names) for other in above)]
        if headers and not line.lstrip().startswith("#"):
            return max(headers, key=lambda header: len(header.names))
        if headers:  # NumPy comments its header out; a comment may also just list the columns
            found = max(headers, key=lambda header: len(header.names))
        elif found and line.strip() and not line.lstrip().startswith("#"):
            if len(_split(line, found.separator)) == len(found.names):
                return found
            found = None
    return None


def is_header(names: Sequence[str], request: Request) -> bool:
    options = request.options
    plain = names_the_roles(names, options, request.need_time)
    return plain and (bool(options.event and (options.time or not request.need_time)) or not looks_like_data(names))


def likeliest_header(lines: Sequence[str], request: Request, sure: bool) -> Header | None:
    """The first full line that has as many fields as most. If `sure`, only when it is plainly above data."""
    places = [place for place, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
    best, best_score = None, (False, 0, 0)
    for separator in _separators(request) if places else ():
        rows = [_split(lines[place], separator) for place in places]
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        first = likeliest_row(rows, width)
        if sure and (width < 2 or looks_like_data(rows[first]) or len(rows[-1]) != width):
            continue
        if (score := (width > 1, count, width)) > best_score and (not sure or looks_like_data(rows[-1])):
            best, best_score = Header(rows[first], separator, places[first] + 1), score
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


def _split(line: str, separator: str) -> list[str]:
    line = re.sub(r"^ *#+ +(?=\w)", "", line[:_LONGEST_HEADER])
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
