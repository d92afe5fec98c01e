"""`epimine funnel`."""

import math
from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write

_LONGEST_BAR = 30


def funnel(
    files: shared.Files,
    /,
    *,
    episode: Annotated[shared.OneEpisode, Parameter(help="The steps, such as 'A -> B | C -> !D'.")],
    window: shared.Window = "inf",
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show how many groups reach each step of an episode, and where the others drop out.

    For example:
      epimine funnel orders.csv --by order --window 7d --episode 'Placed -> Paid -> Shipped -> !Returned'
    """
    is_table = chosen_format(output, files) == "table"
    log = shared.scan_log(files, reading, threads)
    frame = epimine.funnel(log, episode, window=window, min_gap=min_gap, max_gap=max_gap, threads=threads)
    if not is_table:
        write(frame, output)
        return
    import polars as pl

    first = max(frame["groups"][0], 1)
    bars = pl.Series("bar", ["█" * math.ceil(_LONGEST_BAR * groups / first) for groups in frame["groups"]])
    above = [
        what_was_read(log.loaded.describe()),
        "Conversion is a step's share of the step before, and overall of the first. Delay is the median time between.",
    ]
    write(frame.with_columns(bars), output, above)
