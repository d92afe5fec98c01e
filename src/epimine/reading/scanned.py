"""A log that is still in its files."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NoReturn

from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.reading.sources import list_sources
from epimine.runtime.memory import fits_in_memory

PEAK_BYTES_PER_EVENT = 128
_BYTES_PER_ROW, _PACKING = 24, 8


class NotLoadedError(EpimineError, AttributeError, TypeError):
    """It is also what `hasattr` and the callers of `len` expect of an object that lacks something."""


@dataclass(frozen=True, eq=False)
class ScannedLog:
    """Files and how to read them. `mine`, `count` and `rules` take it in partitions; other functions load it."""

    source: Any
    options: ReadOptions
    keep_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        raise _not_loaded("length")

    def __bool__(self) -> bool:
        return True

    @cached_property
    def loaded(self) -> EventLog:
        from epimine.reading.read import read_in_memory

        return read_in_memory(self.source, self.options, self.keep_columns)

    @cached_property
    def paths(self) -> list[str]:
        """Its files; none if any source is a pipe or a table."""
        paths = [source.path for source in list_sources(self.source)]
        return [path for path in paths if path] if all(path and os.path.isfile(path) for path in paths) else []

    def estimated_events(self, path: str) -> int:
        rows = self._estimated_rows(path)
        return 2 * rows if self.options.with_ends and self.options.until is not None else rows

    def _estimated_rows(self, path: str) -> int:
        if path.lower().endswith((".parquet", ".pq")):
            import polars as pl

            from epimine.reading.times.typed_zones import parquet_rows

            try:
                return parquet_rows(path)
            except (OSError, pl.exceptions.PolarsError):
                return 0  # the reader will say what is wrong with it
        size = os.path.getsize(path) * (
            _PACKING if path.lower().endswith((".gz", ".zst", ".zip", ".bz2", ".xz")) else 1
        )
        if self.options.input_format == "sequences":
            return size // 3
        return size // {"chars": 1, "dna": 1, "words": 5}.get(self.options.tokens or "", _BYTES_PER_ROW)

    @property
    def fits(self) -> bool:
        """Whether this machine has the memory to load and mine it."""
        return "loaded" in vars(self) or fits_in_memory(
            PEAK_BYTES_PER_EVENT * sum(map(self.estimated_events, self.paths))
        )


def _not_loaded(what: str) -> NotLoadedError:
    return NotLoadedError(
        f"This log has no {what}, because it is still in its files: it was scanned, or is too large for this "
        "machine's memory. `mine`, `count` and `rules` take it as it is. For anything else, read fewer files."
    )


def _missing(name: str) -> property:
    def refuse(log: ScannedLog) -> NoReturn:
        raise _not_loaded(f"`{name}`")

    return property(refuse)


# `read` returns a scanned log in place of an `EventLog` that would not fit, so it is asked what one would be.
# A `__getattr__` would also answer for, and so hide, an AttributeError from within one of its own properties.
for _name in {*dir(EventLog), *(each.name for each in fields(EventLog))} - {each.name for each in fields(ScannedLog)}:
    if not _name.startswith("_") and not hasattr(ScannedLog, _name):
        setattr(ScannedLog, _name, _missing(_name))
