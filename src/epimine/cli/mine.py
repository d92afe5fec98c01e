"""`epimine mine`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import chatter_advice, what_was_read
from epimine.cli.output import SHOWN_ROWS, chosen_format, write
from epimine.cli.search_options import TOP_SERIAL, Search
from epimine.counting.measures import DEFAULT_MEASURE, DISJOINT, MEASURES
from epimine.episodes import parse
from epimine.runtime.precompile import precompiling
from epimine.runtime.threads import thread_count

if TYPE_CHECKING:
    import polars as pl


def mine(
    files: shared.Files,
    /,
    *,
    window: shared.Window,
    measure: shared.MeasureFlag = DEFAULT_MEASURE,
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    resources: shared.Resources = shared.THIS_MACHINE,
    score: Annotated[bool, Parameter(help="Compare each support with chance: expected, lift, surprise.")] = False,
    search: Search = TOP_SERIAL,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """List every episode whose support reaches a threshold, most frequent first.

    For example:
      epimine mine alarms.csv --by site --window 5m
      epimine mine alarms.csv --by site --window 5m --kind composite --min-support 2000 --keep closed
      epimine mine alarms.csv --by site --window 1h --ends-with 'Site down' --no-repeats -o causes.csv
    """
    is_table = chosen_format(output, files, has_supports=True) == "table"
    shows_occurrences = is_table and MEASURES[measure].counts_windows
    scope: dict[str, Any] = {"window": window, "min_gap": min_gap, "max_gap": max_gap}
    with shared.open_log(files, reading, resources) as log:
        has_spare_core = log.is_in_memory and thread_count(resources.threads) > 1
        with precompiling(_jobs_ahead(search, shows_occurrences) if has_spare_core else []):
            frame = epimine.mine(log, measure=measure, score=score, **scope, **asdict(search))
        shown = [parse(text) for text in frame["episode"][: None if output.output else SHOWN_ROWS]] if is_table else []
        if shows_occurrences:
            frame = _with_occurrences(frame, epimine.count(log, shown, measure=DISJOINT.name, **scope)["support"])
        above = [what_was_read(log.description), MEASURES[measure].caption(window)] if is_table else []
    write(frame, output, above, chatter_advice(shown[:SHOWN_ROWS]) if search.repeats else ())


def _jobs_ahead(search: Search, shows_occurrences: bool) -> list[str]:
    """The kernels that are needed last. A levelwise search begins with those of the serial one."""
    if search.kind == "composite" or search.simultaneous:
        return ["serial table", "composite"]
    return ["serial table"] * (search.kind == "serial") + ["count"] * shows_occurrences


def _with_occurrences(frame: "pl.DataFrame", occurrences: "pl.Series") -> "pl.DataFrame":
    """Only the rows that are shown have been counted."""
    return frame.with_columns(occurrences=occurrences.extend_constant(None, frame.height - len(occurrences)))
