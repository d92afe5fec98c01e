"""Which groups are neighbours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.formats.detect import open_table
from epimine.reading.naming import column_text
from epimine.reading.sources import Source, list_sources
from epimine.reading.table import Request
from epimine.reading.text import shown, tidy
from epimine.runtime.arrays import Longs
from epimine.runtime.messages import counted, note, warn

_SCHEMA = {"group": pl.String, "neighbour": pl.String}
NO_TOPOLOGY = pl.DataFrame(schema=_SCHEMA)

_NO_ROWS = pl.DataFrame(schema=_SCHEMA | {"is_header": pl.Boolean})
_BATCH_BYTES = 1 << 24
_MOST_NAMED = 5


class Neighbours(NamedTuple):
    """The neighbours of group g are members[starts[g]:starts[g + 1]]."""

    starts: Longs
    members: Longs


def neighbours_of(topology: pl.DataFrame, groups: pl.Series) -> Neighbours:
    """The links among some groups, both ways. Each group's neighbours come in the topology's order."""
    numbers = pl.DataFrame({"name": groups}, {"name": pl.String}).with_row_index("number")
    for side in _SCHEMA:
        topology = topology.join(
            numbers.rename({"name": side, "number": f"{side} number"}), side, maintain_order="left"
        )
    pairs = topology.select("group number", "neighbour number").to_numpy().astype(np.int64)
    homes, members = pairs.reshape(-1), pairs[:, ::-1].reshape(-1)
    order = np.argsort(homes, kind="stable")
    return Neighbours(np.searchsorted(homes[order], np.arange(len(groups) + 1)), members[order])


def read_topology(source: Any) -> pl.DataFrame:
    """The first two columns of a file or a table. A file's header is a row too, marked in `is_header`."""
    return pl.concat([_NO_ROWS, *(part for each in list_sources(source) for part in _parts_of(each))])


def distinct_links(rows: pl.DataFrame, groups: pl.Series) -> pl.DataFrame:
    """The links that the rows name, sorted. It says what is of no use to a log with these groups."""
    if groups.has_nulls():
        raise EpimineError("--topology links groups, and the log has none. Name their column with --by.")
    # A first line that names a group is a link, in a file without a header.
    rows = rows.filter(~pl.col("is_header") | pl.any_horizontal(pl.col(*_SCHEMA).is_in(groups.implode())))
    whole = rows.filter(pl.col("group") != "", pl.col("neighbour") != "", pl.col("group") != pl.col("neighbour"))
    links = (
        whole.select(group=pl.min_horizontal(*_SCHEMA), neighbour=pl.max_horizontal(*_SCHEMA)).unique().sort(*_SCHEMA)
    )
    if whole.height < rows.height:
        note(f"Left out {counted(rows.height - whole.height, 'row')} of the topology without two different groups.")
    if links.height < whole.height:
        note(f"Merged {counted(whole.height - links.height, 'repeated link')} of the topology. A link acts both ways.")
    _report_unknown(links, groups)
    return links


def _parts_of(source: Source) -> Iterator[pl.DataFrame]:
    request = Request(source.name, ReadOptions(), False, _BATCH_BYTES, several=False, note=note, is_live=False)
    table = open_table(source, request)
    if table is None or not table.columns:
        return
    if len(table.columns) < 2:
        raise EpimineError(f"The topology needs two columns of groups, and {source.name} has one.")
    if source.table is None:
        yield pl.DataFrame([(*tidy(pl.Series(table.columns[:2])), True)], _NO_ROWS.schema, orient="row")
    for piece in table.pieces(table.columns[:2]):
        if piece.faults:
            fault = piece.faults[0]
            raise EpimineError(f"In the topology {source.name}, row {fault.row:,}: {fault.cause}")
        names = [column_text(piece.frame, column) for column in table.columns[:2]]
        yield pl.DataFrame(names, _SCHEMA).with_columns(is_header=False)


def _report_unknown(links: pl.DataFrame, groups: pl.Series) -> None:
    names = pl.concat(links.get_columns()).unique(maintain_order=True)
    unknown = names.filter(~names.is_in(groups.implode()))
    usable = len(neighbours_of(links, groups).members) // 2
    if links.is_empty():
        warn("The topology has no links, so causes act within groups only.")
    elif not usable:
        warn(
            f"No link of the topology joins two groups of the log, so causes act within groups only. "
            f"It names {_some(names)}, and the log has {_some(groups)}."
        )
    elif len(unknown):
        warn(
            f"The topology names {counted(len(unknown), 'group')} that the log lacks: {_some(unknown)}. "
            f"That leaves {usable:,} of its {counted(links.height, 'link')} to learn from."
        )


def _some(names: pl.Series) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return (", ".join(map(shown, names[:_MOST_NAMED])) or "none") + more
