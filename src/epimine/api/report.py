"""`report`: one self-contained page of findings."""

from typing import Any

from epimine.alerts.backtest import Split, split_of, timing_of
from epimine.alerts.targets import columns_for, targets_of
from epimine.api.inputs import Log, Question, keeping, preview
from epimine.api.options import Path, Texts, public
from epimine.api.predict import backtest
from epimine.counting.measures import DISJOINT
from epimine.errors import EpimineError, whole_number
from epimine.keywords import flag_of
from epimine.log.clock import Duration
from epimine.page.command import command_of
from epimine.page.render import Report, render
from epimine.page.summary import Summary
from epimine.runtime.files import check_target
from epimine.runtime.threads import thread_count
from epimine.search.options import TypeNames

_DEFAULT_TOP = 20


@public
def report(
    log: Log,
    *,
    window: Duration | None = None,
    output: Path | None = None,
    top: int = _DEFAULT_TOP,
    target: TypeNames | None = None,
    target_where: Texts | None = None,
    horizon: Duration | None = None,
    min_lead: Duration | None = None,
    quiet: Duration | None = None,
    split: Split | None = None,
    threads: int | None = None,
) -> Report:
    """A page of the findings of `summarize`, `causes` and `cascades` and, given a target, of `predict`.

    The page needs no network or server, and displays inline in a notebook. Its text is `.html`, and `.save(path)`
    writes it. The same log and options give the same page, and the log's text stays text in it.

    Parameters
    ----------
    log
        From `read` or `scan`.
    window
        The longest window for episodes, and the window of the map, the causes and the rules. By default each episode
        gets its own, and the rest take the longest that the strongest episodes have.
    output
        Also write the page to this file.
    top
        The most episodes to show.
    target, target_where, horizon, min_lead, quiet, split
        Add warning rules; see `predict`.
    threads
        Use at most this many threads. The default is all cores.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> page = epimine.report(log, output="report.html")
    >>> "Site down" in page.html
    True
    """
    top, targets, threads = whole_number(top, "--top"), targets_of(target, target_where), thread_count(threads)
    known = preview(log)
    if output is not None:
        check_target(output, "-o", known.files)
    timing = {"horizon": horizon, "min_lead": min_lead, "quiet": quiet, "split": split}
    warning: dict[str, Any] = {name: value for name, value in timing.items() if value is not None}
    if targets and horizon is None:
        raise EpimineError("A target needs --horizon: how far ahead a warning may come.")
    if warning and not targets:
        flag = flag_of(next(iter(warning)))
        raise EpimineError(f"{flag} is for warning rules. Say what to warn of with --target or --target-where.")
    aims: dict[str, Any] = {
        "target": [each.name for each in targets if each.condition is None],
        "target_where": [each.name for each in targets if each.condition is not None],
    }
    if horizon is not None:
        timing_of(known.clock, horizon, quiet, min_lead or 0)
    if split is not None:
        split_of(split, known.clock, known.options)

    log, scope = Question("inf" if window is None else window, DISJOINT).load(keeping(log, columns_for(targets)), known)
    summary = Summary(log, None if window is None else scope, top, threads)
    prediction = backtest(log, window=summary.typed_window, threads=threads, **aims, **warning) if targets else None
    shown = {"window": window, "top": None if top == _DEFAULT_TOP else top, **aims, **warning, "output": "report.html"}
    page = render(summary, prediction, command_of(log, shown))
    if output is not None:
        page.save(output)
    return page
