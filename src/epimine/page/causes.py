"""What the page tells of causes and of the largest cascades, or why it leaves them out."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.causality.cascades import Cascades, require_distinct_rows
from epimine.causality.discovery import MOST_TYPES, fit_model
from epimine.causality.model import CauseModel
from epimine.causality.selection import LEAST_EVENTS
from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog
from epimine.page.places import Places
from epimine.page.wording import moments
from epimine.runtime.messages import counted, silenced

# Fitting takes time in proportion to events times types, and to the square of the types.
_MOST_QUICK_TYPES, _MOST_WORK = 300, 50_000_000
_MOST_LINKS, _MOST_CASCADES, _TYPES_IN_A_CASCADE = 100, 6, 10


class Branch(NamedTuple):
    """The events of one type in a cascade, under the type that set off the first of them."""

    name: str
    depth: int
    events: int
    after: int  # the ticks from the root to the first
    place: str  # of the first


class Cascade(NamedTuple):
    figures: dict[str, Any]  # its row of `cascades`
    start: str
    length: int  # in ticks
    types: list[str]
    branches: list[Branch]  # of its earliest types


class Causes(NamedTuple):
    links: list[dict[str, Any]]  # the first rows of `causes`
    link_count: int
    why_no_links: str | None
    cascades: list[Cascade]
    cascade_count: int
    why_no_cascades: str | None

    @property
    def types(self) -> set[str]:
        linked = {link[end] for link in self.links for end in ("cause", "effect")}
        return linked | {branch.name for cascade in self.cascades for branch in cascade.branches}


def causes_of(log: EventLog, window: int | None, threads: int) -> Causes:
    try:
        model = _model_of(log, window, threads)
    except EpimineError as error:
        return Causes([], 0, error.args[0], [], 0, None)
    table = model.to_frame()
    links = table.head(_MOST_LINKS).to_dicts()
    try:
        require_distinct_rows(log.origin.options)
    except EpimineError as error:
        return Causes(links, len(table), None, [], 0, error.args[0])
    found = Cascades(log, model, min_events=2)
    largest = found.to_frame().filter(pl.col("types") > 1).sort("events", descending=True, maintain_order=True)
    cascades = [_cascade_of(found, row) for row in largest.head(_MOST_CASCADES).iter_rows(named=True)]
    return Causes(links, len(table), None, cascades, len(found.sizes), None)


def _model_of(log: EventLog, window: int | None, threads: int) -> CauseModel:
    if window is None:
        raise EpimineError("--window inf has no delays to measure.")
    types = int(np.count_nonzero(np.bincount(log.types) >= LEAST_EVENTS))
    if types > _MOST_QUICK_TYPES or types * len(log) > _MOST_WORK:
        raise EpimineError(
            f"With {counted(len(log), 'event')} and {counted(types, 'type')} to fit, they would take long. "
            "Keep fewer with --where, --start or --end, or use the commands causes and cascades, which take up to "
            f"{MOST_TYPES:,} types."
        )
    with silenced():  # the page says so if there is no link
        return fit_model(log, window, None, threads)


def _cascade_of(found: Cascades, figures: dict[str, Any]) -> Cascade:
    log, tree = found.log, found.tree(figures["cascade"])
    # Times are taken from the log, since a difference of local dates is wrong across a change of the clocks.
    inside = np.isin(log.rows, tree["row"].to_numpy())
    events = pl.DataFrame({"row": log.rows[inside], "tick": log.times[inside]}).join(tree, "row")
    first, last = int(log.times[inside].min()), int(log.times[inside].max())
    # The sort puts each event after its parent, so each type's first event is set off by an earlier type.
    firsts = (
        events.join(tree.select(parent="row", cause="type"), "parent", how="left")
        .sort("tick", "depth", "row")
        .group_by("type", maintain_order=True)
        .agg(pl.first("row", "tick", "cause"), events=pl.len())
        .head(_TYPES_IN_A_CASCADE)
    )
    places = dict(zip(firsts["type"], Places(log.origin).of_each(firsts["row"].to_numpy()), strict=True))

    def branches(cause: str | None, depth: int) -> list[Branch]:
        listed = []
        for name, _, tick, _, count in firsts.filter(pl.col("cause").eq_missing(cause)).iter_rows():
            listed += [Branch(name, depth, count, tick - first, places[name]), *branches(name, depth + 1)]
        return listed

    return Cascade(
        figures, moments(log.clock, [first])[0], last - first, tree["type"].unique().to_list(), branches(None, 0)
    )
