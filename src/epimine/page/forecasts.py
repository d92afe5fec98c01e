"""What the page tells of the warning rules for each target."""

from typing import Any, NamedTuple

import numpy as np

from epimine.alerts.outcome import Prediction, TargetOutcome
from epimine.alerts.scores import Score
from epimine.alerts.verdict import beats_always_warning, verdict
from epimine.episodes import Episode
from epimine.page.activity import Bars
from epimine.page.places import Places
from epimine.page.wording import moments
from epimine.runtime.messages import silenced

_MOST_MISSED, _LEAD_BINS = 60, 24


class Contender(NamedTuple):
    """A rule, the rules together or a baseline."""

    label: str
    episode: Episode | None
    score: Score
    false_per_day: float | None


class Forecast(NamedTuple):
    target: str
    target_types: list[str]
    rule_types: list[str]
    headline: str
    verdict: list[str]
    rules: list[Contender]
    compared: list[Contender]
    together: Score
    leads: Bars  # from 0 to the horizon
    missed: list[tuple[Any, ...]]  # the first few: time, group and place


def forecast_of(prediction: Prediction, outcome: TargetOutcome) -> Forecast:
    log = prediction.log

    def contender(label: str, episode: Episode | None, score: Score) -> Contender:
        return Contender(label, episode, score, prediction.false_alerts_per_day(score))

    compared = [contender("The rules together", None, outcome.together)] if outcome.rules else []
    compared.append(contender("Baseline: always warning", None, outcome.always))
    if single := outcome.best_single:
        compared.append(contender("Baseline: best single event, ", single.episode, single.score))
    missed = outcome.incidents[~outcome.are_caught]
    missed = missed[np.argsort(log.times[missed], kind="stable")[:_MOST_MISSED]]
    times, groups = moments(log.clock, log.times[missed].tolist()), log.group_names.gather(log.groups_of(missed))
    leads, _ = np.histogram(outcome.together.leads, _LEAD_BINS, (0, float(prediction.timing.horizon)))
    with silenced():  # choosing the rules has warned of any bad row
        target_codes = np.unique(log.types[outcome.target.in_log(log)])
    places = Places(log.origin)
    return Forecast(
        outcome.target.name,
        [log.type_names[code] for code in target_codes],
        [name for rule in outcome.rules for name in rule.episode.types],
        _headline(outcome),
        verdict(prediction, outcome),
        [contender("", rule.episode, rule.score) for rule in outcome.rules],
        compared,
        outcome.together,
        Bars.of(leads, bar_width=0.85),
        list(zip(times, groups, places.of_each(log.rows[missed]), strict=True)),
    )


def _headline(outcome: TargetOutcome) -> str:
    if outcome.rules and not outcome.together.incidents:
        return "The rules are untested."
    if not outcome.rules or not beats_always_warning(outcome):
        return "No useful rule was found."
    return "A useful rule was found." if len(outcome.rules) == 1 else "Useful rules were found."
