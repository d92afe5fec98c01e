"""`epimine report`."""

import os
import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.predict import Quiet, Targets, TargetsWhere
from epimine.errors import EpimineError
from epimine.runtime.messages import note

_MARK, _MARK_WITHIN = b'<meta name="generator" content="epimine ', 200


def report(
    files: shared.Files,
    /,
    *,
    window: Annotated[
        str | None, Parameter(help="The longest window to try, such as 5m. By default the log's own pace sets it.")
    ] = None,
    output: Annotated[
        Path | None, Parameter(alias="-o", help="The HTML file to write. For alarms.csv it is alarms-report.html.")
    ] = None,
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
      epimine report alarms.csv --by site
      epimine report alarms.csv --by site --target 'Site down' --horizon 10m -o outages.html
    """
    output = output or _default_output(files)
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


def _default_output(files: list[str]) -> Path:
    """A file in the current folder. The user has not named it, so it may replace only an earlier report."""
    is_one_file = len(files) == 1 and os.path.isfile(files[0])
    stem = re.sub(r"(\.[A-Za-z]\w*){1,2}$", "", Path(files[0]).name) if is_one_file else ""
    path = Path(f"{stem}-report.html" if stem else "report.html")
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            if _MARK not in file.read(_MARK_WITHIN):
                raise EpimineError(f"{path} exists, and is not a report. Name the file to write with -o.")
    return path
