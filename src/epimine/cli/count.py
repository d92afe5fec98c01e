"""`epimine count`."""

from typing import TYPE_CHECKING, Any

from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.counting.measures import DEFAULT_MEASURE, DISJOINT, MEASURES
from epimine.episodes import parse_all
from epimine.runtime.messages import silenced

if TYPE_CHECKING:
    import polars as pl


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
    is_table, episodes = chosen_format(output, files) == "table", parse_all(episode)
    shared.limit_threads(resources.threads)
    from epimine.api.count import count, count_in_one_pass

    shows_occurrences = is_table and MEASURES[measure].counts_windows
    scope: dict[str, Any] = {"window": window, "min_gap": min_gap, "max_gap": max_gap}
    if files == ["-"] and resources.memory is None and resources.scheduler is None:
        frame, counts = count_in_one_pass("-", reading, episodes, measure=measure, **scope)
        description, occurrences = counts.description, counts.disjoint
    else:
        with shared.open_log(files, reading, resources) as log:
            frame, description = count(log, episodes, measure=measure, **scope), log.describe()
            if shows_occurrences:
                with silenced():  # the first count has given them
                    occurrences = count(log, episodes, measure=DISJOINT.name, **scope)["support"].to_list()
    if shows_occurrences:
        frame = with_occurrences(frame, occurrences)
    above = [what_was_read(description), MEASURES[measure].caption(window)]
    write(frame, output, above if is_table else (), ["`epimine find` shows the matching rows."] if is_table else ())


def with_occurrences(frame: "pl.DataFrame", occurrences: list[int]) -> "pl.DataFrame":
    """A count of windows is large and easily taken for a count of occurrences, so a table shows both."""
    import polars as pl

    column = pl.Series("occurrences", occurrences, pl.Int64).extend_constant(None, frame.height - len(occurrences))
    return frame.with_columns(column)
