"""What a prediction's scores come to, in plain sentences."""

import numpy as np
import polars as pl

from epimine.alerts.outcome import Prediction, TargetOutcome
from epimine.runtime.messages import counted

_FEW_INCIDENTS = 10
_SHORT_LEAD = 0.02  # of the horizon
_FEW_EVENTS = 0.01  # of the log's, on one side of the split


def verdict(prediction: Prediction, outcome: TargetOutcome) -> list[str]:
    """Whether the rules for one target beat the two baselines on the later data, and what to beware of."""
    return [*_findings(prediction, outcome), *_lopsided_split(prediction, outcome)]


def _lopsided_split(prediction: Prediction, outcome: TargetOutcome) -> list[str]:
    """One wrong date is enough to put nearly all of a log on one side."""
    log = prediction.log
    later = int(np.count_nonzero(log.times >= prediction.split))
    side, count = ("after", later) if 2 * later < len(log) else ("before", len(log) - later)
    if count >= _FEW_EVENTS * len(log) or (side == "before" and outcome.tried is None):
        return []
    first, last = log.clock.times(pl.Series([log.times.min(), log.times.max()]))
    return [
        f"The log runs from {first} to {last}, and has only {count:,} of its {len(log):,} events {side} the split. "
        "If one of those times is wrong, give --start or --end; else move --split."
    ]


def _findings(prediction: Prediction, outcome: TargetOutcome) -> list[str]:
    name, together = outcome.target.name, outcome.together
    if not outcome.rules:
        return [
            f"Nothing found warns of {name} better than chance: none of {outcome.tried:,} episodes held up on the "
            f"{counted(outcome.earlier_incidents, 'earlier incident')}. "
            "Another --window or --horizon, or more data, may help."
        ]
    if not together.incidents:
        return [f"The later data has no incident of {name}, so the rules are untested. Try an earlier --split."]
    sentences = [
        f"The rules caught {together.caught:,} of {counted(together.incidents, 'later incident')} of {name}, "
        f"and {together.hits:,} of their {counted(together.alerts, 'alert')} "
        f"{'was' if together.hits == 1 else 'were'} right.",
        _against_baselines(outcome),
    ]
    if together.incidents < _FEW_INCIDENTS:
        sentences.append("So few incidents say little: go by the intervals.")
    if together.median_lead is not None and together.median_lead < _SHORT_LEAD * prediction.timing.horizon:
        lead = prediction.log.clock.describe(round(together.median_lead))
        sentences.append(f"The median warning came only {lead} ahead. Set --min-lead to the time that you need to act.")
    return sentences


def beats_always_warning(outcome: TargetOutcome) -> bool:
    together = outcome.together
    return bool(together.hits) and together.precision_interval[0] > (outcome.always.precision or 0)


def _against_baselines(outcome: TargetOutcome) -> str:
    together, single = outcome.together, outcome.best_single
    if not beats_always_warning(outcome):
        return "They do not beat always warning: do not rely on them."
    if single is None:
        return "They beat always warning."
    if [rule.episode for rule in outcome.rules] == [single.episode]:
        return f"That beats always warning. The one event {single.episode} is enough."
    scores = f"F1 {together.f1:.2f} against {single.score.f1:.2f}"
    if round(together.f1, 2) <= round(single.score.f1, 2):
        return f"They beat always warning, but not the best single event, {single.episode} ({scores})."
    return f"They beat always warning and the best single event, {single.episode} ({scores})."
