"""Learning a model of causes from a log: order the types, then choose each one's causes among those before it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from epimine.alerts.model import reading_of
from epimine.causality.design import Design, Surroundings
from epimine.causality.lags import MOST_TICKS, clock_step
from epimine.causality.links import ROOTS_SCHEMA
from epimine.causality.model import CauseModel
from epimine.causality.ordering import forward_order
from epimine.causality.regression import Floats
from epimine.causality.selection import LEAST_EVENTS, CauseSelection, Explanation
from epimine.causality.topology import NO_TOPOLOGY, neighbours_of
from epimine.errors import EpimineError
from epimine.log.clock import Clock, Duration
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Flags, Longs
from epimine.runtime.messages import counted, progress, warn
from epimine.runtime.threads import run_all

Result = TypeVar("Result")

MOST_TYPES = 2_000

# Between unrelated types, a gain of g nats comes about twice in exp(g) tries. The threshold is this much above the
# logarithm of the number of tries, so that most logs have no link by chance.
_MARGIN = 2.0
_LEAST_TRIES = 300
_FAINT_GAIN = 4.0
_WEIGHT_OF_GAIN_ALONE = 0.1  # in the order, beside that of direct links
_LEAST_COMPANIONS = 3
_COMPANION_RATIO = 3  # at most, between its gains in the two directions


def window_of(clock: Clock, window: Duration) -> int:
    """The user's window in ticks."""
    if str(window).strip().lower() in ("inf", "infinity"):
        raise EpimineError("--window inf has no delays to measure. Give a length above the longest delay, such as 15m.")
    ticks = clock.ticks(window, "--window")
    if not ticks:
        raise EpimineError("--window must be longer than 0: delays are less than the window.")
    return ticks


def fit_model(log: EventLog, window: int, topology: pl.DataFrame | None, threads: int) -> CauseModel:
    """The model of a log. The window is in ticks, and the topology is as `distinct_links` gives it."""
    if window > MOST_TICKS and len(log):
        raise EpimineError("--window has too many ticks. Shorten it, or give a coarser --resolution.")
    groups = log.group_numbers()
    is_distinct = _first_of_its_tick(log, groups)
    counts = np.bincount(log.types[is_distinct], minlength=len(log.type_names))
    common = np.flatnonzero(counts >= LEAST_EVENTS)
    common = common[np.argsort(-counts[common], kind="stable")]
    rare = np.flatnonzero(counts < LEAST_EVENTS)
    _check_types(log, len(common))
    codes = np.empty(len(counts), np.int32)
    codes[np.append(common, rare)] = np.arange(len(counts))
    types = codes[log.types]

    is_fitted = is_distinct & (types < len(common))
    order, span, links = np.arange(len(counts)), 1, []
    unfitted = pl.DataFrame({"type": types, "group": groups}).filter(is_distinct & ~is_fitted)
    roots = [unfitted.group_by("type", "group").len("roots").cast(ROOTS_SCHEMA)]
    if len(common):
        neighbours = neighbours_of(NO_TOPOLOGY if topology is None else topology, log.group_names)
        step = clock_step(log.times)
        events = log.times[is_fitted] // step, types[is_fitted], groups[is_fitted]
        shared = Surroundings(*events, neighbours, len(common), -(-window // step))
        order[: len(common)], explained = _explain(shared, threads)
        ranks, span = np.argsort(order).tolist(), min(shared.span * step, MOST_TICKS)
        for effect, (own_groups, found) in enumerate(explained):
            links += [
                replace(link.in_ticks(step, window), cause=ranks[link.cause], effect=ranks[effect])
                for link in found.links
            ]
            columns = np.full(len(own_groups), ranks[effect]), own_groups, found.roots
            roots.append(pl.DataFrame(dict(zip(ROOTS_SCHEMA, columns, strict=True)), ROOTS_SCHEMA))
        if len(common) > 1 and all(link.cause == link.effect for link in links):
            warn(
                f"No type follows another more than chance explains. The log's {len(log):,} events may be too few, "
                "or the delays longer than --window."
            )
    return CauseModel(
        log.clock,
        window,
        span,
        [log.type_names[code] for code in np.append(common, rare)[order].tolist()],
        log.group_names,
        pl.concat(roots).with_columns(pl.col("roots").round(3)).filter(pl.col("roots") > 0).sort("type", "group"),
        sorted(links, key=lambda link: (link.effect, link.cause)),
        topology,
        reading_of(log),
    )


def _first_of_its_tick(log: EventLog, groups: np.ndarray) -> Flags:
    """Under row-order a type may repeat within a tick. That is no further evidence."""
    if log.ties == "unordered":
        return np.ones(len(log), bool)
    events = pl.DataFrame({"group": groups, "time": log.times, "type": log.types})
    return events.to_struct().is_first_distinct().to_numpy()


def _check_types(log: EventLog, common: int) -> None:
    if common > MOST_TYPES:
        raise EpimineError(
            f"The log has {common:,} types of {LEAST_EVENTS} events or more, and the limit for causes is "
            f"{MOST_TYPES:,}. Merge types with --templates or --mask, or keep some with --where."
        )
    if common < 2:
        warn(
            f"There are too few events to find causes: a link needs two types with at least {LEAST_EVENTS} events "
            f"each, and the log has {counted(len(log), 'event')} of {counted(len(log.type_names), 'type')}."
        )


def _explain(shared: Surroundings, threads: int) -> tuple[Longs, list[tuple[np.ndarray, Explanation]]]:
    """The order of the types, and for each type its groups and the explanation of its events."""
    count = shared.type_count
    types = np.arange(count)
    threshold = math.log(max(count * (count - 1) * len(shared.reaches), _LEAST_TRIES)) + _MARGIN

    def weigh(effect: int) -> tuple[Floats, Floats]:
        chosen = CauseSelection(Design(shared, effect), np.delete(types, effect), threshold, is_rough=True)
        direct = np.zeros(count)
        direct[list(chosen.gains)] = list(chosen.gains.values())
        return direct, np.where(chosen.gains_alone > _FAINT_GAIN, chosen.gains_alone, 0)

    direct, alone = map(np.column_stack, zip(*_for_each_type("Ordering types", weigh, count, threads), strict=True))
    order = forward_order(np.log1p(direct) + _WEIGHT_OF_GAIN_ALONE * np.log1p(alone))
    ranks = np.argsort(order)

    def explain(effect: int) -> tuple[np.ndarray, Explanation]:
        # The latest first, so that where timing cannot tell a chain from a fork, it is a chain.
        design, earlier = Design(shared, effect), order[: ranks[effect]][::-1]
        chosen = CauseSelection(design, earlier, threshold, is_rough=False, companions=_companions(alone, effect))
        return design.groups, chosen.explanation()

    return order, _for_each_type("Finding causes", explain, count, threads)


def _companions(alone: Floats, effect: int) -> Longs | None:
    """The types that come before and after the effect alike, if they are so many that something else brings them."""
    less, more = np.sort([alone[:, effect], alone[effect]], axis=0)
    found = np.flatnonzero((less > 0) & (_COMPANION_RATIO * less > more))
    return found if len(found) >= _LEAST_COMPANIONS else None


def _for_each_type(label: str, task: Callable[[int], Result], count: int, threads: int) -> list[Result]:
    with progress(label, count) as shown:
        return run_all(task, range(count), threads, shown.advance)
