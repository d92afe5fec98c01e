"""`summarize`: the few episodes that explain a log."""

import polars as pl

from epimine.api.inputs import Log, Question
from epimine.api.options import public
from epimine.counting.measures import DISJOINT
from epimine.errors import whole_number, yes_or_no
from epimine.log.clock import Duration
from epimine.runtime.messages import note
from epimine.runtime.threads import thread_count
from epimine.significance.chatter import chatter_table, chatter_window
from epimine.significance.summary import summary_table


@public
def summarize(
    log: Log, *, window: Duration | None = None, top: int = 20, chatter: bool = False, threads: int | None = None
) -> pl.DataFrame:
    """The few episodes that occur far more often than chance explains, most surprising first.

    Each is whole, names a type once, and has order only where its occurrences show it. The test allows for bursts,
    for rhythms that types share and for the number of types tried. The result is the same on every run.

    The columns are episode, size, support (disjoint occurrences in the whole log), expected, lift, surprise (as
    `mine` gives them with `score`, though a weak pair may get a sharper test), duration (the median), groups (how
    many have an occurrence) and window. That is the window in which the episode stands out most, and the other
    figures are counted in it.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window
        The longest window to try: a number, a duration such as "5m" for dates, or "inf". By default the log's own
        pace sets it.
    top
        The most rows to return.
    chatter
        Return the types that repeat themselves instead, with the columns type, events, repeats, share and gap.
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> epimine.summarize(log).sort("size", "episode")["episode"][-2]
    'Mains failure -> Generator failed -> Battery low -> Site down'
    """
    top, chatter, threads = whole_number(top, "--top"), yes_or_no(chatter, "chatter"), thread_count(threads)
    log, scope = Question("inf" if window is None else window, DISJOINT).load(log)
    if chatter:
        table = chatter_table(log, chatter_window(log) if window is None else scope.window)
        has_more = table.height > top
    else:
        table, has_more = summary_table(log, None if window is None else scope, top, threads)
    if has_more:
        note(f"Weaker rows are left out. Raise --top from {top} to see them.")
    return table.head(top)
