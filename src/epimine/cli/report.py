"""`epimine report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.predict import Quiet, Targets, TargetsWhere
from epimine.runtime.messages import note


def report(
    files: shared.Files,
    /,
    *,
    window: shared.Window,
    output: Annotated[Path, Parameter(alias="-o", help="The HTML file to write.")],
    top: Annotated[shared.Whole, Parameter(help="The most episodes to show.")] = 20,
    target: Targets = None,
    target_where: TargetsWhere = None,
    horizon: Annotated[str | None, Parameter(help="An alert is right if an incident follows within this time.")] = None,
    min_lead: Annotated[str | None, Parameter(help="An alert is right only if it comes at least this early.")] = None,
    quiet: Quiet = None,
    split: Annotated[str | None, Parameter(help="Where the scored part begins. The default is the share 0.7.")] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
) -> None:
    """Write one page of findings that needs no network or server. With a target, it scores warning rules too.

    For example:
      epimine report alarms.csv --by site --window 5m -o report.html
      epimine report alarms.csv --by site --window 5m --target 'Site down' --horizon 10m -o outages.html
    """
    log = shared.scan_log(files, reading, threads)
    epimine.report(
        log,
        window=window,
        output=output,
        top=top,
        target=target,
        target_where=target_where,
        horizon=horizon,
        min_lead=min_lead,
        quiet=quiet,
        split=split,
        threads=threads,
    )
    note(f"Wrote {output}. Open it in a browser.")
