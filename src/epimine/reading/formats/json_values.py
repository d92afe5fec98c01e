"""The columns of JSON records, as text. A nested value is the column `outer.inner`, and numbers keep their digits.

Polars reads lines in bulk and Python reads all else. Whatever Polars would spell otherwise is left to Python.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from epimine.reading.table import text_frame
from epimine.reading.text import UNDECODED, lines_of

Path = tuple[str, ...]
Record = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_PLAIN_LIST = r'^\[(?:"[^"\\]*"(?:, )?)*\]$'


def _first_values(pairs: list[tuple[str, Any]]) -> Record:
    """A key that repeats keeps its first value, as in Polars."""
    record = dict(pairs)
    if len(record) < len(pairs):
        record.update(reversed(pairs))
    return record


# Numbers become the bytes of their digits, which tells them from strings.
DECODER = json.JSONDecoder(
    object_pairs_hook=_first_values,
    parse_float=str.encode,
    parse_int=str.encode,
    parse_constant=lambda _: None,
    strict=False,
)


def record_in(line: str) -> Record | None:
    try:
        record = DECODER.decode(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def leaves(records: Sequence[Record]) -> list[tuple[Path, Any]]:
    """The values that are no objects, with the keys that lead to them."""
    found = []
    objects: list[tuple[Path, Record]] = [((), record) for record in records]
    for outer, record in objects:
        for key, value in record.items():
            if isinstance(value, dict):
                objects.append(((*outer, key), value))
            else:
                found.append(((*outer, key), value))
    return found


def paths_in(records: Sequence[Record]) -> dict[str, Path]:
    """The keys that lead to each column, by its name."""
    paths: dict[str, Path] = {}
    for path, _ in leaves(records):
        paths.setdefault(".".join(path), path)
    return {name: path for name, path in paths.items() if not _SURROGATE.search(name)}


def value_at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class JsonColumns:
    """The columns to read."""

    paths: dict[str, Path | None]  # None for a name that the first records lack
    journal: bool  # whether systemd's journal wrote the records

    def of_records(self, records: Sequence[Record]) -> pl.DataFrame:
        return text_frame({name: self._column(records, name, path) for name, path in self.paths.items()})

    def of_lines(self, block: str, count: int) -> pl.DataFrame | None:
        """The columns of a block of so many lines, or None unless Polars finds a record in each."""
        if any(path is None and "." in name for name, path in self.paths.items()):
            return None
        paths = {name: path or (name,) for name, path in self.paths.items()}
        if any(a != b and a == b[: len(a)] for a in paths.values() for b in paths.values()):
            return None
        spellings = (json.dumps(path[-1], ensure_ascii=escaped) for path in paths.values() for escaped in (False, True))
        key = rf"(?:{'|'.join(map(pl.escape_regex, dict.fromkeys(spellings)))})[ \t]*:[ \t]*"
        frame = _in_bulk(block, paths, key)
        if frame is None or frame.height != count:
            return None
        # Polars respells the numbers in lists and objects, and makes a null character of half a surrogate pair.
        nested = pl.all().str.contains(r"^[\[{]")
        if not self.journal:
            nested &= ~pl.all().str.contains(_PLAIN_LIST)
        doubtful = frame.select(pl.any_horizontal(nested | pl.all().str.contains("\0", literal=True))).to_series()
        if not doubtful.any():
            return frame
        lines = lines_of(block)
        places = (doubtful & lines.str.contains(rf"{key}[\[{{]|\\u[dD][89abAB]")).arg_true()
        exact = self.of_records([record_in(line) or {} for line in lines.gather(places)])
        return pl.DataFrame([frame[name].scatter(places, exact[name]) for name in paths])

    def _column(self, records: Sequence[Record], name: str, path: Path | None) -> list[str | None]:
        if path is None:
            values = [record[name] if name in record else value_at(record, name.split(".")) for record in records]
        elif len(path) == 1:
            values = [record.get(path[0]) for record in records]
        else:
            values = [value_at(record, path) for record in records]
        return [value if type(value) is str and value.isascii() else self._text(value) for value in values]

    def _text(self, value: Any) -> str | None:
        if self.journal and isinstance(value, list):
            value = _journal_value(value)
        if value is None:
            return None
        if isinstance(value, bytes):
            return value.decode()
        try:
            return _SURROGATE.sub(UNDECODED, value if isinstance(value, str) else _spelled(value))
        except RecursionError:  # its row is then a bad one
            return UNDECODED


def _spelled(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelled(key)}: {_spelled(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _journal_value(items: list[Any]) -> Any:
    """The journal lists the values of a field that repeats, and the bytes of one that is not printable text."""
    first = items[0] if items and not isinstance(items[0], bytes) else items
    if isinstance(first, list):
        with suppress(TypeError, ValueError):
            return bytes(map(int, first)).decode(errors="backslashreplace")
    return first


def _in_bulk(block: str, paths: dict[str, Path], key: str) -> pl.DataFrame | None:
    # Polars would round a decimal to floating point, so these are made strings first.
    text = pl.Series([block])
    decimal = rf"({key})(-?[0-9]+[.eE][-+0-9eE]+|-0)"
    if text.str.contains(decimal).item():
        text = text.str.replace_all(decimal, '${1}"${2}"')
    try:
        frame = pl.read_ndjson(text.cast(pl.Binary).item(), schema=_schema(list(paths.values())))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    columns = {}
    for name, (first, *inner) in paths.items():
        columns[name] = frame[first]
        for field in inner:
            columns[name] = columns[name].struct.unnest()[field]
    return pl.DataFrame(columns)


def _schema(paths: list[Path]) -> dict[str, Any]:
    inner = {path[0]: [other[1:] for other in paths if other[0] == path[0] and other[1:]] for path in paths}
    return {key: pl.Struct(_schema(rest)) if rest else pl.String for key, rest in inner.items()}
