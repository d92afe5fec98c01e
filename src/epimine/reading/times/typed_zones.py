"""The zones of dates in Parquet, Arrow and pandas, where Polars overlooks them or cannot take them."""

import base64
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import polars as pl

from epimine.errors import EpimineError
from epimine.log.clock import zone_to_show
from epimine.reading.table import Request
from epimine.reading.text import shown

_ARROW_SCHEMA = "ARROW:schema"
_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"
_OFFSET = r"[-+][0-9]{2}:[0-9]{2}"
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def names_odd_offset(schema: str) -> bool:
    """Whether an Arrow schema, in any form, has an offset that Polars does not take."""
    return any(zone_to_show(offset) != offset for offset in re.findall(_OFFSET, schema))


@contextmanager
def offsets_allowed(needed: bool) -> Iterator[None]:
    """Polars panics at an offset such as +05:30 unless this variable is set, and then checks no zone at all."""
    needed = needed and _ANY_ZONE not in os.environ
    if needed:
        os.environ[_ANY_ZONE] = "1"
    try:
        yield
    finally:
        if needed:
            os.environ.pop(_ANY_ZONE, None)


def with_known_zones(frame: pl.DataFrame, zone_of_bare: Callable[[str], str | None] = lambda _: None) -> pl.DataFrame:
    """The same instants in zones that Polars takes. `zone_of_bare` gives UTC for columns that hold it unsaid."""
    for name, dtype in frame.schema.items():
        if isinstance(dtype, pl.Datetime):
            zone = zone_to_show(dtype.time_zone) if dtype.time_zone else zone_of_bare(name)
            if zone != dtype.time_zone:
                frame = frame.with_columns(frame[name].to_physical().cast(pl.Datetime(dtype.time_unit, zone)))
    return frame


def pandas_in_known_zone(column: Any) -> Any:
    zone = getattr(column.dtype, "tz", None)
    if zone is None or not (offset := zone.utcoffset(None)):  # only a fixed offset needs no date
        return column
    hours, minutes = divmod(int(abs(offset).total_seconds()) // 60, 60)
    return column.dt.tz_convert(zone_to_show(f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}"))


def parquet_rows(path: str) -> int:
    with offsets_allowed(_has_odd_offset(pl.read_parquet_metadata(path))):
        return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()


def _has_odd_offset(metadata: dict[str, str]) -> bool:
    try:
        return names_odd_offset(base64.b64decode(metadata.get(_ARROW_SCHEMA, "")).decode("latin-1"))
    except ValueError:  # the file is damaged, as Polars will say
        return False


class ParquetDates:
    """Reads a Parquet file so that each column of dates has its true zone."""

    def __init__(self, file: str | bytes, request: Request) -> None:
        self._file, self._request = file, request
        self._metadata = pl.read_parquet_metadata(file)
        self.has_odd_offset = _has_odd_offset(self._metadata)

    def batches(self, query: pl.LazyFrame, usual: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows of a query on the file. `usual` are its batches as Polars gives them, not yet begun."""
        if not self.has_odd_offset:
            yield from map(self._with_zones, usual)
            return
        # Slices, because `collect_batches` would go on reading while the variable is not set.
        rows = self._request.batch_rows
        for first in count(0, rows):
            with offsets_allowed(True):
                frame = self._with_zones(query.slice(first, rows).collect())
            yield frame
            if frame.height < rows:
                return

    def _with_zones(self, frame: pl.DataFrame) -> pl.DataFrame:
        return with_known_zones(frame, self._zone_of_bare)

    def _zone_of_bare(self, column: str) -> str | None:
        """The old type INT96 has no place for a zone. Spark keeps UTC in it, and other programs local time."""
        if _SPARK_SCHEMA in self._metadata:
            fields = json.loads(self._metadata[_SPARK_SCHEMA])["fields"]
            return "UTC" if any(f["name"] == column and f["type"] == "timestamp" for f in fields) else None
        zone = self._request.options.timezone
        if zone and zone.upper() != "UTC" and _ARROW_SCHEMA not in self._metadata and self._is_int96(column):
            raise EpimineError(
                f"{self._request.name} holds {shown(column)} as INT96, which does not say whether its times are UTC "
                "or local. Leave out --timezone to take them as they stand, or write the file with typed timestamps."
            )
        return None

    def _is_int96(self, column: str) -> bool:
        """Polars does not tell a column's physical type, so look for its entry in the footer's schema."""
        with io.BytesIO(self._file) if isinstance(self._file, bytes) else open(self._file, "rb") as file:
            file.seek(-8, os.SEEK_END)
            length = int.from_bytes(file.read(4), "little")
            file.seek(-8 - length, os.SEEK_END)
            footer = file.read(length)
        # In Thrift's compact form: type 3, perhaps its length, the repetition, and the name after its length.
        name = column.encode()
        entry = rb"\x15\x06(?:\x15.\x15|\x25).\x18" + (re.escape(bytes([len(name)])) if len(name) < 128 else b"..")
        return bool(re.search(entry + re.escape(name), footer, re.DOTALL))
