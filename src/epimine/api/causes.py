"""`causes` and `cascades`: which type causes which, and which event set off which."""

import os
from dataclasses import replace
from typing import Any

import polars as pl

from epimine.api.inputs import Log, preview, require_log
from epimine.api.options import Path, public, with_parameters_of
from epimine.causality.cascades import Cascades, require_distinct_rows
from epimine.causality.discovery import fit_model, window_of
from epimine.causality.model import CauseModel
from epimine.causality.topology import distinct_links
from epimine.causality.topology_file import read_topology
from epimine.errors import EpimineError, whole_number
from epimine.keywords import flag_of
from epimine.log.clock import Duration
from epimine.reading.scanned import ScannedLog
from epimine.runtime.files import check_target
from epimine.runtime.threads import thread_count


@public
def learn_causes(
    log: Log, *, window: Duration, topology: Any = None, save: Path | None = None, threads: int | None = None
) -> CauseModel:
    """The model behind `causes`, whose table is `.to_frame()`. The parameters are those of `causes`.

    `cascades` and `watch` take it as their `model`.

    Examples
    --------
    >>> model = epimine.learn_causes(epimine.read("examples/alarms.csv", by="site"), window="5m")
    >>> model.types.index("Mains failure") < model.types.index("Site down")
    True
    """
    threads, known = thread_count(threads), preview(log)
    window_of(known.clock, window)
    if save is not None:
        topology_files = [os.fspath(topology)] if isinstance(topology, str | os.PathLike) else []
        check_target(save, "--save", [*known.files, *topology_files])
    rows = None if topology is None else read_topology(topology, known.options.encoding)

    log = require_log(log)
    links = None if rows is None else distinct_links(rows, log.group_names)
    model = fit_model(log, window_of(log.clock, window), links, threads)
    if save is not None:
        model.save(save)
    return model


@with_parameters_of(learn_causes)
def causes(*arguments: Any, **options: Any) -> pl.DataFrame:
    """The direct links between types, strongest first.

    A link that a chain or a common cause in the log explains is left out, and so is a type's link to itself. The
    columns are cause, effect, gain (the evidence that the link adds to all others, in nats), share (the part of the
    effect's events that it explains) and delay (their median). With a topology, `across` is the part of the link
    that acts between neighbours.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window
        Delays are less than this: a number, or a duration such as "15m" for dates.
    topology
        Neighbouring groups, between which links then act too: the first two columns of a file or a table, or a list
        of pairs.
    save
        A file for the model, which `cascades` and `watch` take.
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> epimine.causes(log, window="5m").filter(effect="Site down")["cause"].to_list()
    ['Battery low']
    """
    return learn_causes(*arguments, **options).to_frame()


@public
def find_cascades(
    log: Log,
    *,
    window: Duration | None = None,
    topology: Any = None,
    model: CauseModel | Path | None = None,
    min_events: int = 1,
    save: Path | None = None,
    threads: int | None = None,
) -> Cascades:
    """What `cascades` finds: its table, members, trees and model. The parameters are those of `cascades`.

    Examples
    --------
    >>> found = epimine.find_cascades(epimine.read("examples/alarms.csv", by="site"), window="5m")
    >>> first = found.to_frame().filter(root="Fan failure", types=3)["cascade"][0]
    >>> found.tree(first).select("depth", "type").rows()
    [(0, 'Fan failure'), (1, 'High temperature'), (2, 'Power reduced')]
    """
    min_events = whole_number(min_events, "--min-events")
    thread_count(threads)
    if model is None:
        if window is None:
            raise EpimineError("Give --window to learn the causes from this log, or --model for those of another.")
        require_distinct_rows(preview(log).options)
        model = learn_causes(log, window=window, topology=topology, save=save, threads=threads)
        return Cascades(require_log(log), model, min_events)

    own_options = {"window": window, "topology": topology, "save": save}
    if flags := [flag_of(name) for name, value in own_options.items() if value is not None]:
        raise EpimineError(f"--model has been learnt already. Give it or {' and '.join(flags)}, not both.")
    model = model if isinstance(model, CauseModel) else CauseModel.load(model)
    if isinstance(log, ScannedLog):
        log = replace(log, options=model.read_options(log.options))
    require_distinct_rows(preview(log).options)
    return Cascades(require_log(log), model, min_events)


@with_parameters_of(find_cascades)
def cascades(*arguments: Any, **options: Any) -> pl.DataFrame:
    """The log as cascades, in order of start. A cascade is a root event and all that it set off.

    Each event has one most likely parent or is a root, and so is in exactly one cascade. The columns are cascade (the
    root's row), start, end, root and group (the root's type and group), and the counts events, types and groups.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window, topology, save, threads
        As in `causes`, which is then run first.
    model
        A `CauseModel` or its file, in place of a window. It also gives a scanned log the defaults of its options.
    min_events
        Keep the cascades of at least this many events.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> epimine.cascades(log, window="5m")["events"].sum() == len(log)
    True
    """
    return find_cascades(*arguments, **options).to_frame()


@with_parameters_of(find_cascades)
def cascade_members(*arguments: Any, **options: Any) -> pl.DataFrame:
    """A row for each event: its row, its cascade and its parent's row. The parameters are those of `cascades`.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> epimine.cascade_members(log, window="5m").row(0, named=True)
    {'row': 1, 'cascade': 1, 'parent': None}
    """
    return find_cascades(*arguments, **options).members()
