"""`epimine features`."""

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.counting.measures import GROUPS


def features(
    files: shared.Files,
    /,
    *,
    episode: shared.Episodes,
    window: shared.Windows,
    measure: shared.MeasureFlag = GROUPS.name,
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Give a row for each group, with the support of each episode in it.

    For example:
      epimine features orders.csv --by order --window inf --episode 'Packed -> !Checked' --episode Paid
      epimine features orders.csv --by order --window 1h --window 1d --episode 'Paid -> Packed' -o features.csv
    """
    is_table = chosen_format(output, files) == "table"
    log = shared.scan_log(files, reading, threads)
    frame = epimine.features(
        log, episode, window=window, measure=measure, min_gap=min_gap, max_gap=max_gap, threads=threads
    )
    write(frame, output, [what_was_read(log.loaded.describe())] if is_table else ())
