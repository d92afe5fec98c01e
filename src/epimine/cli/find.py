"""`epimine find`."""

from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.runtime.messages import counted


def find(
    files: shared.Files,
    /,
    *,
    episode: Annotated[shared.OneEpisode, Parameter(help="An episode, such as 'A -> {B, C}'.")],
    window: shared.Window = "inf",
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show the minimal occurrences of an episode, each with the input rows of one match.

    For example:
      epimine find alarms.csv --by site --window 1h --episode 'Mains failure -> Site down'
    """
    is_table = chosen_format(output, files) == "table"
    log = shared.scan_log(files, reading, threads)
    frame = epimine.find(log, episode, window=window, min_gap=min_gap, max_gap=max_gap, threads=threads)
    above = [
        what_was_read(log.loaded.describe()),
        f"{episode} has {counted(frame.height, 'minimal occurrence')}. Rows count from 1, after the header.",
    ]
    write(frame, output, above if is_table else ())
