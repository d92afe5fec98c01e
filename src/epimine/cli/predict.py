"""`epimine predict`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, readable, write
from epimine.errors import EpimineError
from epimine.runtime.messages import note

if TYPE_CHECKING:
    import polars as pl

Targets = Annotated[list[str] | None, Parameter(help="A type to warn of. Repeat it for more targets.")]
TargetsWhere = Annotated[
    list[str] | None, Parameter(help="Warn of the events with COLUMN=VALUE or COLUMN!=VALUE. Repeat it for more.")
]
Quiet = Annotated[
    str | None,
    Parameter(help="An incident lasts until its target has not occurred for this long. The default is the horizon."),
]


def predict(
    files: shared.Files,
    /,
    *,
    target: Targets = None,
    target_where: TargetsWhere = None,
    window: shared.Window,
    horizon: Annotated[str, Parameter(help="An alert is right if an incident follows within this time.")],
    min_lead: Annotated[str, Parameter(help="An alert is right only if it comes at least this early.")] = "0",
    quiet: Quiet = None,
    split: Annotated[str, Parameter(help="Where the scored part begins: a share of the time, or a time.")] = "0.7",
    episode: Annotated[
        shared.OptionalEpisodes, Parameter(help="Score this rule of your own. Repeat it for more.")
    ] = None,
    top: Annotated[shared.Whole, Parameter(help="The most rules for each target.")] = 10,
    max_size: Annotated[shared.Whole, Parameter(help="The most events in a rule.")] = 3,
    save: Annotated[Path | None, Parameter(help="Write the rules to this JSON file, for `watch --model`.")] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Learn rules that warn of a target event on the earlier part of a log, and score them on the rest.

    For example:
      epimine predict alarms.csv --by site --target 'Site down' --window 5m --horizon 10m --save model.json
      epimine predict alarms.csv --by site --target 'Site down' --window 5m --horizon 10m --episode 'Battery low'
    """
    is_table, episodes = chosen_format(output, files) == "table", episode or []
    if save is not None and output.output is not None and save.resolve() == output.output.resolve():
        raise EpimineError(f"--save and -o both name {save}. Give each a file of its own.")
    log = shared.scan_log(files, reading, threads)
    import polars as pl

    from epimine.alerts.verdict import verdict

    prediction = epimine.backtest(
        log,
        target,
        window=window,
        horizon=horizon,
        target_where=target_where,
        quiet=quiet,
        min_lead=min_lead,
        split=split,
        episode=episodes,
        top=top,
        max_size=max_size,
        save=save,
        threads=threads,
    )
    frame = prediction.to_frame()
    verdicts = [sentence for outcome in prediction.outcomes for sentence in verdict(prediction, outcome)]
    if is_table:
        boundary = prediction.log.clock.times(pl.Series([prediction.split]))[0]
        learnt = "" if episodes else "The rules were chosen on the data before it. "
        scored = f"Scores are from {boundary} on. {learnt}Brackets hold 95% intervals."
        above = [what_was_read(prediction.log.describe()), scored]
        comparison = readable(_with_intervals(prediction.comparison()).rename({"episode": "compare"})).splitlines()
        write(_with_intervals(frame), output, above, [*comparison, "", *verdicts])
    else:
        write(frame, output, below=verdicts)
    if save is not None:
        note(f"Saved the model to {save}" + ("." if frame.height else ", with no rules."))


def _share(share: float) -> str:
    """Two decimals, or two digits of a small share, so that its interval does not shrink to one number."""
    return f"{share:.2f}" if share >= 0.1 or share < 1e-9 else f"{share:.{1 - math.floor(math.log10(share))}f}"


def _with_intervals(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Each rate with its counts and interval in one cell, so that a row fits a screen."""
    import polars as pl

    def cells(rate: str, part: str, whole: str) -> pl.Series:
        rows = frame.select(rate, part, whole, f"{rate}_low", f"{rate}_high").iter_rows()
        texts = [
            f"{_share(share)} = {some}/{of} [{_share(low)}, {_share(high)}]" if of else ""
            for share, some, of, low, high in rows
        ]
        return pl.Series(rate, texts, pl.String)

    shown = frame.select("episode", "target", "alerts", "precision", "recall", "lift", "lead_time")
    shown = shown.with_columns(cells("precision", "hits", "alerts"), cells("recall", "caught", "incidents"))
    rates = frame["false_alerts_per_day"].alias("false/day")
    return shown.with_columns(rates) if rates.count() else shown
