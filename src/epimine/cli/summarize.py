"""`epimine summarize`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.output import chosen_format, write
from epimine.counting.measures import DISJOINT
from epimine.runtime.messages import whole_percent

if TYPE_CHECKING:
    import polars as pl

_CHATTER_NAMED = 5
_NOTHING_FOUND = "No types occur together more than chance explains. Try a longer --window."


def summarize(
    files: shared.Files,
    /,
    *,
    window: Annotated[
        str | None, Parameter(help="The longest window to try, such as 5m. By default the log's own pace sets it.")
    ] = None,
    top: Annotated[shared.Whole, Parameter(help="The most rows to show.")] = 20,
    chatter: Annotated[bool, Parameter(help="List the types that repeat themselves instead.")] = False,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show the few episodes that occur far more often than chance explains, most surprising first.

    For example:
      epimine summarize alarms.csv --by site
      epimine summarize alarms.csv --by site --window 5m --chatter
      epimine summarize alarms.csv --by site --window 1h --top 50 -o summary.csv
    """
    is_table = chosen_format(output, files, has_supports=not chatter) == "table"
    scanned = shared.scan_log(files, reading, threads)
    from epimine.results.advice import why_no_types_meet

    frame = epimine.summarize(scanned, window=window, top=top, chatter=chatter, threads=threads)
    log = scanned.loaded
    above = [what_was_read(log.describe())] if is_table else []
    if chatter:
        from epimine.significance.chatter import chatter_window

        gap = window or log.clock.describe(chatter_window(log))
        explanation = f"A repeat follows an event of its type and group by less than {gap}."
        write(frame, output, [*above, explanation] if is_table else ())
        return
    below = _chatter_lines(epimine.summarize(log, window=window, top=max(len(log.type_names), 1), chatter=True))
    if frame.is_empty():
        below.insert(0, why_no_types_meet(log) or _NOTHING_FOUND)
    elif is_table:
        above.append(DISJOINT.caption("the row's window"))
        below.insert(0, "Expected is the support by chance; surprise is -log10 of a p-value. Order is not cause.")
    write(frame, output, above, below)


def _chatter_lines(chatter: "pl.DataFrame") -> list[str]:
    if chatter.is_empty():
        return []
    shares = chatter.select("type", "share").head(_CHATTER_NAMED).rows()
    named = [f"{name} ({whole_percent(share)})" for name, share in shares]
    more = f" and {chatter.height - len(named):,} more: see --chatter" if chatter.height > len(named) else ""
    return [f"Chatter, with the share of events that are repeats: {', '.join(named)}{more}."]
