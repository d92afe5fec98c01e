"""All that `predict` finds out, as data and as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from epimine.alerts.history import History, Timing
from epimine.alerts.model import SCORES, Model, Rule, reading_of
from epimine.alerts.scores import Score
from epimine.alerts.targets import Target
from epimine.episodes import Episode
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Flags, Longs

_SECONDS_A_DAY = 86_400
_COLUMNS = {
    **dict.fromkeys(("episode", "target"), pl.String),
    "alerts": pl.Int64,
    **dict.fromkeys(("precision", "recall", "lift", "lead_time"), pl.Float64),
    **dict.fromkeys(("hits", "caught", "incidents"), pl.Int64),
    **dict.fromkeys(("precision_low", "precision_high", "recall_low", "recall_high"), pl.Float64),
    "false_alerts_per_day": pl.Float64,
}


@dataclass(frozen=True)
class ScoredRule:
    episode: Episode
    score: Score
    alerts: Longs  # the position in the log of each one's latest event
    times: Longs  # of the alerts: later than those events for a rule with a deadline
    are_hits: Flags


@dataclass(frozen=True)
class TargetOutcome:
    """How the rules for one target did on the later part of the log."""

    target: Target
    rules: list[ScoredRule]
    together: Score
    always: Score
    best_single: ScoredRule | None  # the best on the earlier part
    incidents: Longs  # positions in the log
    are_caught: Flags  # by the rules together, whose `leads` are those of the caught incidents, in order
    earlier_incidents: int
    tried: int | None  # how many episodes; None if the user gave the rules

    @classmethod
    def of(
        cls,
        target: Target,
        later: History,
        rules: Sequence[Episode],
        best_single: Episode | None,
        earlier_incidents: int,
        tried: int | None,
    ) -> "TargetOutcome":
        episodes = [*rules, best_single] if best_single else rules
        raised = list(later.alerts_of(episodes))
        scored = [
            ScoredRule(
                episode,
                Score.of(later, alerts),
                later.events_at(alerts),
                later.log.times[alerts],
                later.are_hits(alerts),
            )
            for episode, alerts in zip(episodes, raised, strict=True)
        ]
        single = scored.pop() if best_single else None
        alerts = np.sort(np.concatenate([np.empty(0, np.int64), *raised[: len(rules)]]))
        together, always = Score.of(later, alerts), Score.of_always_warning(later)
        are_caught = np.isin(later.incidents, later.foretold(alerts)[0])
        incidents = later.events_at(later.incidents)
        return cls(target, scored, together, always, single, incidents, are_caught, earlier_incidents, tried)


@dataclass(frozen=True)
class Prediction:
    """Rules chosen on the ticks before `split`, and scored from there to `last`. `verdict.verdict` words it."""

    log: EventLog
    window: int | None
    timing: Timing
    split: int
    last: int
    outcomes: list[TargetOutcome]

    def to_frame(self) -> pl.DataFrame:
        """A row for each rule: the table that `predict` returns."""
        return self._frame([(rule.episode.text, each, rule.score) for each in self.outcomes for rule in each.rules])

    def comparison(self) -> pl.DataFrame:
        """For each target, the rules together and the two baselines, in the columns of `to_frame`."""
        rows = []
        for each in self.outcomes:
            if each.rules:
                rows.append(("the rules together", each, each.together))
            rows.append(("always warning", each, each.always))
            if each.best_single:
                rows.append((f"best single event: {each.best_single.episode}", each, each.best_single.score))
        return self._frame(rows)

    def alerts(self) -> pl.DataFrame:
        """The scored alerts in time order, with the columns time, group, episode, target and hit."""
        frames = [self._events(np.empty(0, np.int64), episode="", target="", hit=np.empty(0, bool))]
        frames += [
            self._events(rule.alerts, rule.times, episode=rule.episode.text, target=each.target.name, hit=rule.are_hits)
            for each in self.outcomes
            for rule in each.rules
        ]
        return pl.concat(frames).sort("time", "group", maintain_order=True)

    def incidents(self) -> pl.DataFrame:
        """The later incidents, with the columns time, group, target and lead_time, which is null for one missed."""
        frames = []
        for each in self.outcomes:
            leads = pl.repeat(None, len(each.incidents), dtype=pl.Int64, eager=True)
            leads = self.log.clock.durations(leads.scatter(np.flatnonzero(each.are_caught), each.together.leads))
            frames.append(self._events(each.incidents, target=each.target.name, lead_time=leads))
        return pl.concat(frames).sort("time", "group", maintain_order=True)

    def false_alerts_per_day(self, score: Score) -> float | None:
        """In all groups together; None unless the times are dates."""
        ticks = self.last - self.timing.horizon + 1 - self.split
        if not self.log.clock.dated or ticks <= 0:
            return None
        return float((score.alerts - score.hits) * _SECONDS_A_DAY / (ticks * self.log.clock.tick))

    @property
    def model(self) -> Model:
        """The rules as `watch` takes them, with how the log was read."""
        describe = self.log.clock.describe
        rules = [
            Rule(rule.episode, each.target, {name: getattr(rule.score, name) for name in SCORES})
            for each in self.outcomes
            for rule in each.rules
        ]
        window = "inf" if self.window is None else describe(self.window)
        return Model(rules, window, describe(self.timing.horizon), describe(self.timing.quiet), reading_of(self.log))

    def _events(self, events: Longs, ticks: Longs | None = None, **columns: Any) -> pl.DataFrame:
        log = self.log
        ticks = log.times[events] if ticks is None else ticks
        times, groups = log.clock.times(pl.Series(ticks)), log.group_names.gather(log.groups_of(events))
        more = {name: pl.lit(value) for name, value in columns.items()}
        return pl.DataFrame({"time": times, "group": groups}).with_columns(**more)

    def _frame(self, rows: list[tuple[str, TargetOutcome, Score]]) -> pl.DataFrame:
        values = []
        for name, outcome, score in rows:
            chance = outcome.always.precision
            lift = score.precision / chance if chance and score.precision is not None else None
            values.append(
                (
                    *(name, outcome.target.name, score.alerts, score.precision, score.recall, lift, score.median_lead),
                    *(score.hits, score.caught, score.incidents),
                    *(score.precision_interval if score.alerts else (None, None)),
                    *(score.recall_interval if score.incidents else (None, None)),
                    self.false_alerts_per_day(score),
                )
            )
        frame = pl.DataFrame(values, schema=_COLUMNS, orient="row")
        return frame.with_columns(self.log.clock.durations(frame["lead_time"]))
