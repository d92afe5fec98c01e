"""The types and groups of a table's rows: their columns, joined and tidied."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.options import ReadOptions
from epimine.reading.columns import ChosenColumns
from epimine.reading.table import Table
from epimine.reading.templates import Templates
from epimine.reading.text import ENCODING_MEND, UNDECODED, as_text, by_distinct, shown, tidy, tidy_compactly, tidy_one

GROUP_JOINER = " / "


@dataclass(frozen=True)
class TypesAndGroups:
    """The types and groups of some rows."""

    types: pl.Series
    groups: pl.Series | None
    broken: NDArray[np.bool_] | None  # None if no row is

    def cause(self, place: int) -> str:
        for role, names in (("type", self.types), ("group", self.groups)):
            if names is not None and UNDECODED in names[place]:
                return f"The {role} {shown(names[place])} is not valid text. {ENCODING_MEND}"
        return "The event's type is empty."


def column_text(frame: pl.DataFrame, column: str | None) -> pl.Series:
    """A column as tidy text, which is empty where the source lacks the column."""
    if column is None:
        return pl.repeat("", frame.height, eager=True)
    return by_distinct(as_text(frame[column]), tidy)[0]


def file_names(sources: Sequence[str]) -> dict[str, str]:
    """What `--by-file` calls each source: its name without folder and suffixes, unless another's is the same."""
    stems = {name: tidy_one(re.sub(r"(?<=.)\..*", "", os.path.basename(name))) for name in sources}
    uses = Counter(stems.values())
    return {name: stem if uses[stem] == 1 else tidy_one(name) for name, stem in stems.items()}


def names_of(
    frame: pl.DataFrame,
    table: Table,
    choice: ChosenColumns,
    options: ReadOptions,
    templates: Templates,
    bins: Sequence[pl.Series],
    file: str | None,
    may_be_compact: bool,
) -> TypesAndGroups:
    """`bins` are more parts of the types, and `file` is the first part of the groups."""

    def tidy_part(column: str, parts: int) -> tuple[pl.Series, pl.Series]:
        texts = as_text(frame[column])
        return tidy_compactly(texts) if may_be_compact and parts == 1 else by_distinct(texts, tidy)

    def type_part(column: str) -> tuple[pl.Series, pl.Series]:
        has_masks = bool(options.mask or options.no_mask)
        if table.verbatim and not (options.templates or has_masks):
            return frame[column], frame[column].unique()
        if options.templates or column == table.message or (has_masks and table.message not in choice.roles.event):
            return templates.types_of(as_text(frame[column]))
        return tidy_part(column, len(choice.roles.event) + len(bins))

    types = [type_part(column) for column in choice.roles.event]
    types += [(labels, labels.unique()) for labels in bins]
    groups = [tidy_part(column, len(choice.roles.by) + (file is not None)) for column in choice.roles.by]
    if file is not None:
        groups.insert(0, (pl.repeat(file, frame.height, eager=True), pl.Series([file])))
    type_names = types[0][0]
    if len(types) > 1:
        parts = [part.replace("", None) for part, _ in types]
        type_names = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series().fill_null("")
    group_names = groups[0][0] if groups else None
    if len(groups) > 1:
        group_names = pl.select(pl.concat_str([part for part, _ in groups], separator=GROUP_JOINER)).to_series()
    broken = (type_names == "").to_numpy() if all((distinct == "").any() for _, distinct in types) else None
    for part, distinct in (*types, *groups):
        if distinct.str.contains(UNDECODED, literal=True).any():
            undecoded = part.str.contains(UNDECODED, literal=True).to_numpy()
            broken = undecoded if broken is None else broken | undecoded
    return TypesAndGroups(type_names, group_names, broken)
