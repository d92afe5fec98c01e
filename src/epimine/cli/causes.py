"""`epimine causes`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.runtime.messages import note

LONGEST_DELAY = Parameter(help="An effect follows its cause by less than this: 300, 30s, 15m or 2h.")
Topology = Annotated[str | None, Parameter(help="A table whose first two columns name neighbouring groups.")]
Save = Annotated[Path | None, Parameter(help="Write the model to this file, for `cascades` and `watch`.")]


@dataclass(frozen=True, kw_only=True)
class _GraphOutputOptions(shared.OutputOptions):
    """Where the links go.

    Parameters
    ----------
    format
        How to write the result. The default is a readable table of the first rows; dot and graphml are graphs.
    output
        Write the whole result to this file: .csv, .tsv, .json, .jsonl, .parquet, .dot or .graphml.
    """

    format: Literal["table", "csv", "json", "jsonl", "dot", "graphml"] | None = None  # type: ignore[assignment]


_TO_SCREEN = _GraphOutputOptions()


def causes(
    files: shared.Files,
    /,
    *,
    window: Annotated[str, LONGEST_DELAY],
    topology: Topology = None,
    save: Save = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: Annotated[_GraphOutputOptions, Parameter(name="*", group=Group("Output", sort_key=9))] = _TO_SCREEN,
) -> None:
    """Show which types directly cause which, strongest first.

    For example:
      epimine causes alarms.csv --by site --window 15m
      epimine causes alarms.csv --by site --window 15m --topology links.csv --save causes.json
      epimine causes alarms.csv --by site --window 15m --format dot | dot -Tsvg > causes.svg
    """
    is_table = chosen_format(output, [*files, *filter(None, [topology])], is_graph=True) == "table"
    log = shared.scan_log(files, reading, threads)
    frame = epimine.causes(log, window=window, topology=topology, save=save, threads=threads)
    if save is not None:
        note(f"Saved the model to {save}.")
    legend = "Gain is evidence in nats; share is the part of the effect's events explained; delay is their median."
    if is_table:
        write(frame, output, [what_was_read(log.loaded.describe())], [legend] if frame.height else [])
    else:
        write(frame, output)
