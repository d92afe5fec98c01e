"""`epimine count`."""

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.counting.measures import DEFAULT_MEASURE, MEASURES


def count(
    files: shared.Files,
    /,
    *,
    episode: shared.Episodes,
    window: shared.Window,
    measure: shared.MeasureFlag = DEFAULT_MEASURE,
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    resources: shared.Resources = shared.THIS_MACHINE,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Count the given episodes, of any shape.

    Standard input is counted in one pass, in memory bounded by the window, and must be in time order.

    For example:
      epimine count alarms.csv --by site --window 5m --episode 'Mains failure -> {Battery low, Link down}'
      zcat huge.csv.gz | epimine count - --by site --window 5m --episode 'Link down' --measure disjoint
    """
    is_table = chosen_format(output, files, has_supports=True) == "table"
    with shared.open_log(files, reading, resources) as log:
        frame = epimine.count(
            log,
            episode,
            window=window,
            measure=measure,
            min_gap=min_gap,
            max_gap=max_gap,
            # A count of windows is large and easily taken for a count of occurrences, so a table shows both.
            occurrences=is_table and MEASURES[measure].counts_windows,
            one_pass=files == ["-"] and not log.asks_for_partitions,
        )
    if is_table:
        above = [what_was_read(log.description), MEASURES[measure].caption(window)]
        write(frame, output, above, ["`epimine find` shows the matching rows."])
    else:
        write(frame, output)
