"""`--tokens dna` in a stream: the bases go from their bytes to the counter as codes."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.log.options import ReadOptions
from epimine.reading.formats.detect import require_text
from epimine.reading.formats.dna import Bases, DnaFile, record_names
from epimine.reading.sources import list_sources, open_content
from epimine.reading.text import tidy
from epimine.runtime.messages import note
from epimine.runtime.threads import one_ahead
from epimine.streams.arrivals import has_records
from epimine.streams.per_group import SERIAL_END

CHUNK_BYTES = 16 << 20
_HEEDED = ("tokens", "encoding", "ties", "skip_bad_rows")


def check_dna_options(reading: ReadOptions, reports_by_time: bool) -> None:
    if reports_by_time:
        raise EpimineError("With --tokens dna, --every counts positions. Leave the unit out.")
    refused = [name for name in reading.given if name not in _HEEDED and not (name == "by" and has_records(reading))]
    if refused:
        raise EpimineError(
            f"`stream` counts every base of --tokens dna in its record, so it takes no {flag_of(refused[0])}. "
            "Leave that out, or give --tokens chars."
        )


def bases_in(source: Any, reading: ReadOptions, with_names: bool, read_ahead: bool) -> Iterator[Bases]:
    """Records are numbered, which keeps those of one name apart and takes no memory. Names follow if wanted."""
    sources, records = list_sources(source), 0

    def naming(source_name: str, names: str) -> pl.Series:
        nonlocal records
        first, records = records, records + names.count("\n")
        numbers = pl.int_range(first, records, eager=True).cast(pl.String)
        return (
            numbers + SERIAL_END + tidy(record_names(names, source_name, len(sources) > 1)) if with_names else numbers
        )

    for each in sources:
        require_text(each, reading)
        content = open_content(each, CHUNK_BYTES)
        if not content.head:
            note(f"{each.name} is empty.")
        blocks = DnaFile(content.chunks, each.name, reading.encoding).bases(partial(naming, each.name))
        # Not a pipe, on which a thread could wait for ever.
        yield from one_ahead(blocks) if read_ahead and os.path.isfile(each.path or "") else blocks
