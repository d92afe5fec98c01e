"""`epimine events`."""

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write


def events(
    files: shared.Files,
    /,
    *,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show the events as every other command sees them, each with its file and line.

    For example:
      epimine events alarms.csv --by site --until cleared --min-duration 5s
      epimine events clicks.csv --by user --session-gap 30m -o sessions.parquet
    """
    is_table = chosen_format(output, files) == "table"
    log = shared.scan_log(files, reading, threads)
    frame = epimine.events(log)
    write(frame, output, [what_was_read(log.loaded.describe())] if is_table else ())
