"""`epimine inspect`."""

import sys
from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.output import chosen_format, write
from epimine.runtime.messages import printable

_HEADINGS = {"input": "Input", "log": "Log", "type": "Commonest types", "window": "Windows worth trying"}


def inspect(
    files: shared.Files,
    /,
    *,
    types: Annotated[bool, Parameter(help="Show a row for each type instead, commonest first.")] = False,
    repeat_within: Annotated[
        str | None, Parameter(help="With --types, a repeat follows its own type by less than this: 1m for dates.")
    ] = None,
    fleeting: Annotated[
        str | None, Parameter(help="With --types, a fleeting event lasts less than this: 5s for dates.")
    ] = None,
    standing: Annotated[
        str | None, Parameter(help="With --types, a standing event lasts at least this long: 24h for dates.")
    ] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show how a file is read: its columns, types, ties and chatter, and windows worth trying.

    For example:
      epimine inspect alarms.csv --by site
      epimine inspect alarms.csv --by site --until cleared --types
      epimine inspect 'logs/*.log.gz' --where level!=DEBUG
    """
    on_screen = chosen_format(output, files) == "table" and output.output is None
    log = shared.scan_log(files, reading, threads)
    frame = epimine.inspect(log, types=types, repeat_within=repeat_within, fleeting=fleeting, standing=standing)
    if types or not on_screen:
        write(frame, output)
        return
    blocks = []
    for topic, heading in _HEADINGS.items():  # reading has printed the notes
        rows = frame.filter(topic=topic).select("item", "value").rows()
        if topic == "type":  # a type may be long, so its count leads
            rows = [(count, name) for name, count in rows]
        width = max((len(left) for left, _ in rows), default=0)
        lines = [printable(f"  {left:{'>' if topic == 'type' else '<'}{width}}  {right}") for left, right in rows]
        if rows:
            blocks.append("\n".join([heading, *lines]))
    sys.stdout.write("\n\n".join(blocks) + "\n")
