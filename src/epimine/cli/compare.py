"""`epimine compare`."""

from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write

Label = Annotated[
    str | None, Parameter(help="The first class is the groups with a row that has COLUMN=VALUE or COLUMN!=VALUE.")
]
Labels = Annotated[str | None, Parameter(help="Look for that row in this table, which has the --by columns too.")]
At = Annotated[str | None, Parameter(help="The first class is the groups that begin at or after this time.")]


def compare(
    files: shared.Files,
    /,
    *,
    window: shared.Windows,
    label: Label = None,
    labels: Labels = None,
    at: At = None,
    top: Annotated[shared.Whole, Parameter(help="The most rows to show.")] = 10,
    max_size: Annotated[shared.Whole, Parameter(help="The most steps in an episode.")] = 3,
    seed: Annotated[shared.Whole, Parameter(help="It draws the 30% of the groups that are kept out for scoring.")] = 0,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show the few episodes that tell two classes of groups apart, and score them on groups kept out.

    For example:
      epimine compare orders.csv --by order --label outcome=returned --window 3d --window inf
      epimine compare orders.csv --by order --labels outcomes.csv --label outcome=returned --window inf
      epimine compare alarms.csv --by site --period 1d --at 2026-03-16 --window 5m
    """
    is_table = chosen_format(output, files if labels is None else [*files, labels]) == "table"
    log = shared.scan_log(files, reading, threads)
    found = epimine.comparison(
        log, window=window, label=label, labels=labels, at=at, top=top, max_size=max_size, seed=seed, threads=threads
    )
    above = [what_was_read(found.log.describe()), found.describe()] if is_table else [found.describe()]
    if is_table and found.rows:
        above.append("The rates are the shares of each that hold the episode; surprise is -log10 of a p-value.")
    write(found.to_frame(), output, above, found.verdict())
