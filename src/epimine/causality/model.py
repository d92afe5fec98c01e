"""A fitted model of causes: the links between types, and how often each type arises by itself in each group."""

import os
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from epimine.causality.links import CausalLink
from epimine.causality.model_file import VERSION, fields_of, text_of
from epimine.causality.regression import Floats
from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.options import ReadOptions
from epimine.runtime.arrays import Ints
from epimine.runtime.messages import counted
from epimine.runtime.model_files import CAUSES_FORMAT, check_version, read_model, write_model

_PRIOR_ROOTS = 0.5  # that draw each group's background towards its type's mean


@dataclass(frozen=True, eq=False, repr=False)
class CauseModel:
    """Which type causes which, with all that `cascades` and `watch` need to apply it. `learn_causes` gives one.

    Attributes
    ----------
    types
        Every type of the log, with causes before their effects.
    topology
        The links between groups, in the columns group and neighbour; or None.
    reading
        The options of `read` that are the defaults for another log.

    Examples
    --------
    >>> model = epimine.learn_causes(epimine.read("examples/alarms.csv", by="site"), window="5m")
    >>> model.save("causes.json")
    >>> epimine.CauseModel.load("causes.json").to_frame().equals(model.to_frame())
    True
    """

    clock: Clock
    window: int  # in ticks of the clock, as all lengths are
    span: int  # over which the roots were counted
    types: list[str]
    groups: pl.Series  # of the log that it was learnt from; a single null if that had none
    roots: pl.DataFrame  # in `ROOTS_SCHEMA`, sorted, and only where a type has any
    links: list[CausalLink]  # a type's link to itself too
    topology: pl.DataFrame | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<CauseModel: {counted(self.to_frame().height, 'link')} among {counted(len(self.types), 'type')}>"

    def to_frame(self) -> pl.DataFrame:
        """The table of `causes`."""
        links = sorted((link for link in self.links if link.cause != link.effect), key=lambda link: -link.gain)
        schema = {"cause": pl.String, "effect": pl.String, "gain": pl.Float64, "share": pl.Float64, "delay": pl.Int64}
        rows = [(self.types[link.cause], self.types[link.effect], link.gain, link.share, link.delay) for link in links]
        table = pl.DataFrame(rows, schema, orient="row")
        table = table.with_columns(delay=self.clock.durations(table["delay"]))
        if self.topology is None:
            return table
        return table.with_columns(across=pl.Series([link.across for link in links], dtype=pl.Float64))

    def to_json(self) -> str:
        """The text of the model's file."""
        return text_of({each.name: getattr(self, each.name) for each in fields(self)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `cascades --model` and `watch --model` take."""
        if not self.types:
            raise EpimineError("The log has no events, so there is no model to save. Check the input and --where.")
        write_model(path, self.to_json())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "CauseModel":
        """The model in a file."""
        return causes_of_record(path, read_model(path, [CAUSES_FORMAT]))

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """How to read another log: as the model's own was read and in its ticks, unless the user says otherwise."""
        tick: dict[str, Any] = {"resolution": self.clock.describe(1)}
        return ReadOptions(**self.reading | tick | given.given)

    def check_clock(self, clock: Clock) -> None:
        """Refuse a log whose times are of the other kind."""
        if clock.dated != self.clock.dated and not clock.blank and not self.clock.blank:
            learnt, given = ("dates", "plain numbers") if self.clock.dated else ("plain numbers", "dates")
            raise EpimineError(f"The model was learnt from {learnt}, and these times are {given}. Read both alike.")

    def type_codes(self, names: pl.Series) -> Ints:
        """The place of each name in `types`. A type that the model never saw comes after all of them."""
        return _codes(names, pl.Series(self.types, dtype=pl.String))

    def backgrounds(self, types: Ints, group_names: pl.Series, groups: Ints) -> Floats:
        """The rate at which each event's type arises by itself in its group, which is a place in `group_names`."""
        keys, counts, means = self._root_counts
        known = _codes(group_names, self.groups)[groups]
        wanted = types.astype(np.int64) * (len(self.groups) + 1) + known
        places = np.searchsorted(keys, wanted)
        roots, mean = np.where(keys[places] == wanted, counts[places], 0), means[types]
        return np.where(known < len(self.groups), (roots + _PRIOR_ROOTS) / (self.span + _PRIOR_ROOTS / mean), mean)

    @cached_property
    def _root_counts(self) -> tuple[np.ndarray, Floats, Floats]:
        types, groups, counts = (column.to_numpy() for column in self.roots)
        keys = types.astype(np.int64) * (len(self.groups) + 1) + groups
        totals = np.maximum(np.bincount(types, counts, len(self.types) + 1), _PRIOR_ROOTS)
        means = totals / (float(self.span) * max(len(self.groups), 1))
        return np.append(keys, np.iinfo(np.int64).max), np.append(counts, 0), means


def causes_of_record(path: str | os.PathLike[str], record: dict[str, Any]) -> CauseModel:
    check_version(path, record, VERSION)
    try:
        return CauseModel(**fields_of(record))
    except EpimineError as error:
        raise EpimineError(f"In the model {os.fspath(path)}: {error}") from error


def _codes(names: pl.Series, known: pl.Series) -> Ints:
    places = known.to_frame("name").with_row_index()
    found = names.to_frame("name").join(places, "name", how="left", nulls_equal=True, maintain_order="left")
    return found["index"].fill_null(len(known)).to_numpy().astype(np.int32)
