"""`epimine watch`."""

import re
import sys
import threading
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.predict import Quiet, Targets, TargetsWhere
from epimine.errors import EpimineError
from epimine.runtime.interrupts import setting_on_interrupt
from epimine.runtime.messages import printable

if TYPE_CHECKING:
    import polars as pl


def watch(
    file: Annotated[str, Parameter(help="The log, or - for standard input.", allow_leading_hyphen=False)] = "-",
    /,
    *,
    model: Annotated[
        Path | None, Parameter(help="What `epimine predict --save` or `epimine causes --save` wrote.")
    ] = None,
    episode: Annotated[shared.OptionalEpisodes, Parameter(help="A rule of your own. Repeat it for more.")] = None,
    window: Annotated[str | None, Parameter(help="An occurrence of --episode lasts less than this.")] = None,
    min_gap: shared.MinGap = None,
    max_gap: shared.MaxGap = None,
    horizon: Annotated[str | None, Parameter(help="Mute a rule in a group for this long after its alert.")] = None,
    target: Targets = None,
    target_where: TargetsWhere = None,
    quiet: Quiet = None,
    min_events: Annotated[
        shared.OptionalWhole,
        Parameter(help="With a model of causes, the events at which a cascade opens. The default is 2."),
    ] = None,
    follow: Annotated[bool, Parameter(help="Wait for the file to grow, and go on through rotation.")] = False,
    lateness: Annotated[str, Parameter(help="Put rows back in order that come up to this late.")] = "0",
    checkpoint: Annotated[Path | None, Parameter(help="Save the state to this file, and go on from it.")] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
) -> None:
    """Follow a live log, and print a line of JSON for each alert as soon as its last event arrives.

    With a model of causes, it prints a line when a cascade opens and another when it closes.

    For example:
      epimine watch alarms.csv --follow --model model.json --checkpoint watch.state
      tail -n +1 -F alarms.csv | epimine watch --by site --window 5m --episode 'Fan failure -> High temperature'
    """
    shared.limit_threads(threads)
    stop = threading.Event()
    tables = epimine.alert_tables(
        file,
        model=model,
        episode=episode,
        window=window,
        min_gap=min_gap,
        max_gap=max_gap,
        horizon=horizon,
        target=target,
        target_where=target_where,
        quiet=quiet,
        min_events=min_events,
        follow=follow,
        lateness=lateness,
        checkpoint=checkpoint,
        stop=stop,
        **asdict(reading),
    )
    # Ctrl-C waits for the rows in hand, so that no alert is cut short, or repeated by the next run.
    with closing(tables), setting_on_interrupt(stop):
        for table in tables:
            try:
                sys.stdout.buffer.write(_json_lines(table).encode())
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                raise
            except OSError as error:
                raise EpimineError(f"Cannot write the alerts: {error.strerror or error}.") from error


def _json_lines(table: "pl.DataFrame") -> str:
    text = table.write_ndjson()
    if any(kind.is_decimal() for kind in table.dtypes):  # Polars writes decimals as strings
        text = re.sub(r'([{,]"(?:time|start|end)":)"([-0-9.]+)"', r"\1\2", text)
    # JSON leaves some characters bare that a terminal would act on.
    return text if text.isascii() else "\n".join(map(printable, text.split("\n")))
