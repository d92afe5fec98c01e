"""What the page tells of the warning rules for each target."""

from typing import Any, NamedTuple

import numpy as np

from epimine.alerts.outcome import Prediction, TargetOutcome
from epimine.alerts.scores import Score
from epimine.alerts.verdict import verdict
from epimine.episodes import Episode
from epimine.page.activity import Bars
from epimine.page.wording import moments

_MOST_MISSED, _LEAD_BINS = 60, 24


class Contender(NamedTuple):
    """A rule, the rules together or a baseline."""

    label: str
    episode: Episode | None
    codes: list[int]
    score: Score
    false_per_day: float | None


class Forecast(NamedTuple):
    target: str
    verdict: list[str]
    rules: list[Contender]
    compared: list[Contender]
    together: Score
    leads: Bars  # from 0 to the horizon
    missed: list[tuple[Any, ...]]  # the first few: time, group and row


def forecast_of(prediction: Prediction, outcome: TargetOutcome) -> Forecast:
    log = prediction.log

    def contender(label: str, episode: Episode | None, score: Score) -> Contender:
        codes = [log.type_codes[name] for name in episode.types] if episode else []
        return Contender(label, episode, codes, score, prediction.false_alerts_per_day(score))

    compared = [contender("The rules together", None, outcome.together)] if outcome.rules else []
    compared.append(contender("Baseline: always warning", None, outcome.always))
    if single := outcome.best_single:
        compared.append(contender("Baseline: best single event, ", single.episode, single.score))
    missed = outcome.incidents[~outcome.are_caught]
    missed = missed[np.argsort(log.times[missed], kind="stable")[:_MOST_MISSED]]
    times, groups = moments(log.clock, log.times[missed].tolist()), log.group_names.gather(log.groups_of(missed))
    leads, _ = np.histogram(outcome.together.leads, _LEAD_BINS, (0, float(prediction.timing.horizon)))
    return Forecast(
        outcome.target.name,
        verdict(prediction, outcome),
        [contender("", rule.episode, rule.score) for rule in outcome.rules],
        compared,
        outcome.together,
        Bars.of(leads, bar_width=0.85),
        list(zip(times, groups, log.rows[missed].tolist(), strict=True)),
    )
