"""The page itself: one HTML file that loads nothing."""

import base64
import hashlib
import os
from dataclasses import dataclass, field
from functools import partial
from html import escape
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from epimine.alerts.outcome import Prediction
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes.diagram import diagram
from epimine.log.eventlog import EventLog
from epimine.page import wording
from epimine.page.activity import TimeAxis
from epimine.page.findings import finding_of
from epimine.page.follows import follow_map
from epimine.page.forecasts import forecast_of
from epimine.results.advice import why_no_types_meet
from epimine.runtime.files import replacing
from epimine.runtime.messages import counted, printable
from epimine.significance.chatter import chatter_table
from epimine.significance.group_times import GroupTimes
from epimine.significance.summary import summary_table

_LONGEST_NAME = 120


@dataclass(frozen=True)
class Report:
    """A finished page. In a notebook it displays inline."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and script apart from the notebook's."""
        frame = 'title="epimine report" sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def render(log: EventLog, scope: Scope, top: int, prediction: Prediction | None, command: str, threads: int) -> Report:
    clock, assets = log.clock, files("epimine.page") / "assets"
    script = (assets / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("epimine.page", "assets"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=wording.number,
        percent=wording.percent,
        counted=counted,
        phrase=wording.phrase,
        duration=partial(wording.duration, clock),
        exactly=partial(wording.exact_duration, clock),
        moment=lambda tick: wording.moments(clock, [tick])[0],
        diagram=lambda episode, columns: Markup(diagram(episode, columns)),
        clip=lambda text, length=_LONGEST_NAME: text if len(text) <= length else text[: length - 1] + "…",
    )
    html = environment.get_template("page.html").render(
        log=log,
        sources=[os.path.basename(name) for name in log.origin.sources],
        group_column=" ".join(log.origin.options.by or ()) or "group",
        window=scope.window,
        prediction=prediction,
        forecasts=[forecast_of(prediction, outcome) for outcome in prediction.outcomes] if prediction else [],
        why_nothing=why_no_types_meet(log),
        command=command,
        version=version("epimine"),
        style=Markup((assets / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        **(_sections(log, scope, top, prediction, threads) if len(log) else {}),
    )
    return Report(html)


def _sections(log: EventLog, scope: Scope, top: int, prediction: Prediction | None, threads: int) -> dict[str, Any]:
    span = log.event_span()
    assert span
    first, last = span
    summary, has_more = summary_table(log, scope, top, threads)
    axis, counter = TimeAxis(log, first, last), LogCounter(log, scope, threads)
    findings = [finding_of(log, counter, axis, row) for row in summary.iter_rows(named=True)]
    featured = {code for finding in findings for code in finding.codes}
    for outcome in prediction.outcomes if prediction else ():
        featured.update(log.type_codes[name] for rule in outcome.rules for name in rule.episode.types)
    follows = follow_map(GroupTimes(log, scope.window), featured)
    activity = axis.by_type(featured.union(follows.firsts, follows.seconds))
    return {
        "first": first,
        "last": last,
        "findings": findings,
        "has_more": has_more,
        "chatter": chatter_table(log, scope.window).select("type", "share").rows(),
        "axis": axis,
        "activity": activity,
        "follows": follows,
    }
