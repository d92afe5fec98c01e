"""`epimine rules`."""

from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.cli.search_options import TOP_SERIAL, Search
from epimine.counting.measures import MeasureName, measure_for_rules, measure_of


def rules(
    files: shared.Files,
    /,
    *,
    window: shared.Window,
    min_confidence: Annotated[str, Parameter(help="Keep the rules with at least this confidence, from 0 to 1.")] = "0",
    forward: Annotated[bool, Parameter(help="Keep the rules whose antecedent is the episode's first steps.")] = False,
    measure: Annotated[
        MeasureName | None,
        Parameter(help="What a support counts. The default is head; minimal with gaps; disjoint for other kinds."),
    ] = None,
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    resources: shared.Resources = shared.THIS_MACHINE,
    search: Search = TOP_SERIAL,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """List rules: when the antecedent occurs, how often does the whole episode?

    For example:
      epimine rules alarms.csv --by site --window 10m --min-support 50 --min-confidence 0.5 --no-repeats
      epimine rules alarms.csv --by site --window 1h --ends-with 'Site down' --min-confidence 0.3
    """
    is_table = chosen_format(output, files) == "table"
    scope: dict[str, Any] = {"window": window, "min_gap": min_gap, "max_gap": max_gap}
    with shared.open_log(files, reading, resources) as log:
        frame = epimine.rules(
            log, measure=measure, min_confidence=min_confidence, forward=forward, **scope, **asdict(search)
        )
    default = measure_for_rules(search.kind == "serial", min_gap is not None or max_gap is not None)
    above = [
        what_was_read(log.description),
        measure_of(measure or default).caption(window),
        "Confidence is the episode's support as a share of the antecedent's. Lift compares it with chance.",
    ]
    write(frame, output, above if is_table else ())
