"""The page itself: one HTML file that loads nothing."""

import base64
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from epimine import __version__
from epimine.alerts.outcome import Prediction
from epimine.episodes import Episode
from epimine.episodes.diagram import Naming, diagram
from epimine.log.eventlog import EventLog
from epimine.page import wording
from epimine.page.activity import MOST_TYPES, TimeAxis
from epimine.page.cause_graph import drawings_of
from epimine.page.causes import causes_of
from epimine.page.findings import finding_of
from epimine.page.follows import follow_map
from epimine.page.forecasts import forecast_of
from epimine.page.labels import Labels, clip, listing_key
from epimine.page.offenders import offenders_of
from epimine.page.summary import HEADLINES, Summary
from epimine.results.advice import why_no_types_meet
from epimine.runtime.files import replacing
from epimine.runtime.messages import counted, printable
from epimine.significance.chatter import chatter_table, chatter_window
from epimine.significance.group_times import GroupTimes

_GRAPH_COLUMNS, _LINES_IN_A_BOX = 18, 3
_CHATTER_NAMED = 3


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


def render(summary: Summary, prediction: Prediction | None, command: list[str]) -> Report:
    log, assets = summary.log, files("epimine.page") / "assets"
    script = (assets / "page.js").read_text("utf-8")
    sections = _sections(summary, prediction) if len(log) else {}
    names = sections.get("names", [])
    labels = Labels(names)
    if sections:
        label = partial(labels.of, length=_GRAPH_COLUMNS * _LINES_IN_A_BOX)
        sections["drawings"] = drawings_of(sections["causes"].links, Naming(_GRAPH_COLUMNS, label))
    template = _environment(log, names, labels).get_template("page.html")
    html = template.render(
        log=log,
        sources=[os.path.basename(name) for name in log.origin.sources],
        group_column=" ".join(log.origin.options.by or ()) or "group",
        window=summary.window,
        window_is_given=summary.scope is not None,
        headline_count=HEADLINES,
        prediction=prediction,
        why_nothing=why_no_types_meet(log),
        command=command,
        version=__version__,
        style=Markup((assets / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        **sections,
    )
    return Report(html)


def _environment(log: EventLog, names: list[str], labels: Labels) -> jinja2.Environment:
    """The script knows a type by its place in `names`, which is also its place in a sorted table."""
    places = {name: place for place, name in enumerate(names)}

    def numbers(types: Iterable[str]) -> str:
        return " ".join(map(str, sorted({places[name] for name in types if name in places})))

    def drawn(episode: Episode, columns: int, length: int) -> Markup:
        return Markup(diagram(episode, columns, partial(labels.of, length=length)))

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
        duration=partial(wording.duration, log),
        duration_up_to=partial(wording.duration_range, log),
        exactly=partial(wording.exact_duration, log),
        ticks=partial(wording.ticks_of, log.clock),
        moment=lambda tick: wording.moments(log.clock, [tick])[0],
        diagram=drawn,
        clip=clip,
        label=labels.of,
        numbers=numbers,
    )
    return environment


def _sections(summary: Summary, prediction: Prediction | None) -> dict[str, Any]:
    log, (rows, has_more) = summary.log, summary.found
    span = log.event_span()
    assert span
    axis, times = TimeAxis(log, *span), GroupTimes(log, summary.window)
    findings = [finding_of(log, times, axis, row) for row in rows.iter_rows(named=True)]
    forecasts = [forecast_of(prediction, outcome) for outcome in prediction.outcomes] if prediction else []
    causes = causes_of(log, summary.window, summary.threads)
    repeat_window = summary.window if summary.scope else chatter_window(log)
    chatter = chatter_table(log, repeat_window)

    featured = {name for finding in findings for name in finding.episode.types}
    for forecast in forecasts:
        featured.update(forecast.target_types[:MOST_TYPES], forecast.rule_types)
    follows = follow_map(times, {log.type_codes[name] for name in featured})
    featured.update(causes.types, chatter["type"][:_CHATTER_NAMED])
    activity = axis.by_type({log.type_codes[name] for name in featured}.union(follows.firsts, follows.seconds))
    names = sorted((row.name for row in activity if row.code is not None), key=listing_key)
    return {
        "names": names,
        "span": span,
        "axis": axis,
        "activity": activity,
        "offenders": offenders_of(log, names),
        "findings": findings,
        "has_more": has_more,
        "chatter": chatter.select("type", "share").head(_CHATTER_NAMED).rows(),
        "chatter_window": repeat_window,
        "chatter_count": len(chatter),
        "follows": follows,
        "causes": causes,
        "forecasts": forecasts,
    }
