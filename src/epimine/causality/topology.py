"""Which groups are neighbours."""

from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.causality.topology_file import SIDES
from epimine.errors import EpimineError
from epimine.reading.text import shown
from epimine.runtime.arrays import Longs
from epimine.runtime.messages import counted, note, warn

NO_TOPOLOGY = pl.DataFrame(schema=SIDES)

_MOST_NAMED = 5


class Neighbours(NamedTuple):
    """The neighbours of group g are members[starts[g]:starts[g + 1]]."""

    starts: Longs
    members: Longs


def neighbours_of(topology: pl.DataFrame, groups: pl.Series) -> Neighbours:
    """The links among some groups, both ways. Each group's neighbours come in the topology's order."""
    numbers = pl.DataFrame({"name": groups}, {"name": pl.String}).with_row_index("number")
    for side in SIDES:
        topology = topology.join(
            numbers.rename({"name": side, "number": f"{side} number"}), side, maintain_order="left"
        )
    pairs = topology.select("group number", "neighbour number").to_numpy().astype(np.int64)
    homes, members = pairs.reshape(-1), pairs[:, ::-1].reshape(-1)
    order = np.argsort(homes, kind="stable")
    return Neighbours(np.searchsorted(homes[order], np.arange(len(groups) + 1)), members[order])


def distinct_links(rows: pl.DataFrame, groups: pl.Series) -> pl.DataFrame:
    """The links that the rows of `read_topology` name, sorted. It says what a log with these groups cannot use."""
    if groups.has_nulls():
        raise EpimineError("--topology links groups, and the log has none. Name their column with --by.")
    # A first line that names a group is a link, in a file without a header.
    rows = rows.filter(~pl.col("may_be_header") | pl.any_horizontal(pl.col(*SIDES).is_in(groups.implode())))
    whole = rows.filter(pl.col("group") != "", pl.col("neighbour") != "", pl.col("group") != pl.col("neighbour"))
    links = whole.select(group=pl.min_horizontal(*SIDES), neighbour=pl.max_horizontal(*SIDES)).unique().sort(*SIDES)
    if whole.height < rows.height:
        note(f"Left out {counted(rows.height - whole.height, 'row')} of the topology without two different groups.")
    if links.height < whole.height:
        note(f"Merged {counted(whole.height - links.height, 'repeated link')} of the topology. A link acts both ways.")
    _report_unknown(links, groups)
    return links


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
