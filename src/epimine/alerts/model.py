"""A set of warning rules with all that is needed to apply them, and its JSON file."""

import json
import os
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from epimine.alerts.targets import Target, targets_of
from epimine.episodes import Episode, parse
from epimine.episodes.notation import as_plain_episode
from epimine.errors import EpimineError
from epimine.log.clock import Duration, as_typed
from epimine.log.eventlog import EventLog
from epimine.log.options import STORED_OPTIONS, ReadOptions, event_options
from epimine.runtime.model_files import RULES_FORMAT, check_keys, check_version, read_model, write_model

VERSION = 2

SCORES = {
    **dict.fromkeys(("alerts", "hits", "incidents", "caught"), pl.Int64),
    **dict.fromkeys(("precision", "recall"), pl.Float64),
}
_DURATIONS = ("window", "horizon", "quiet")


@dataclass(frozen=True)
class Rule:
    episode: Episode
    target: Target | None = None
    scores: dict[str, Any] = field(default_factory=dict, compare=False)  # for people; nothing depends on them


@dataclass(frozen=True)
class Model:
    """Warning rules with all that `watch` needs to apply them. `backtest(...).model` is one.

    Attributes
    ----------
    rules
        Each has an `episode`, a `target` and the `scores` of the backtest.
    window, horizon, quiet
        As in `predict`, and as a user types them. With no horizon, a rule is never muted.
    reading
        The options of `read` that `watch` applies to the live log.

    Examples
    --------
    >>> log = epimine.read("examples/alarms.csv", by="site")
    >>> model = epimine.backtest(log, "Site down", window="5m", horizon="10m").model
    >>> model.to_frame().select("episode", "target").row(0)
    ('Generator failed', 'Site down')
    >>> model.save("model.json")
    >>> epimine.Model.load("model.json") == model
    True
    """

    rules: list[Rule]
    window: Duration
    horizon: Duration | None = None
    quiet: Duration | None = None  # the horizon, if None
    reading: dict[str, Any] = field(default_factory=dict)  # those of STORED_OPTIONS that were given

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(rule.target for rule in self.rules if rule.target))

    def to_frame(self) -> pl.DataFrame:
        """A row for each rule, with the columns episode and target, and then the rule's scores."""
        names = {
            "episode": [rule.episode.text for rule in self.rules],
            "target": [rule.target.name if rule.target else None for rule in self.rules],
        }
        scores = [
            # A person may have edited the scores, and nothing depends on them.
            pl.Series(name, [rule.scores.get(name) for rule in self.rules], kind, strict=False)
            for name, kind in SCORES.items()
        ]
        return pl.DataFrame(names, dict.fromkeys(names, pl.String)).hstack(scores)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `watch --model` takes."""
        record = {
            "format": RULES_FORMAT,
            "version": VERSION,
            **{name: _stored_duration(getattr(self, name)) for name in _DURATIONS},
            "reading": self.reading,
            "rules": [rule_record(rule) | {"scores": rule.scores} for rule in self.rules],
        }
        write_model(path, json.dumps(record, indent=2, ensure_ascii=False))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Model":
        """The model in a file, which a person may have edited. A key that it does not know is refused."""
        return rules_of_record(path, read_model(path, [RULES_FORMAT]))


def rules_of_record(path: str | os.PathLike[str], record: dict[str, Any]) -> Model:
    check_version(path, record, VERSION)
    try:
        return _model_of(record)
    except EpimineError as error:
        raise EpimineError(f"In the model {os.fspath(path)}: {error}") from error


def reading_of(log: EventLog) -> dict[str, Any]:
    """What a model keeps of how a log was read, with what the data settled: a live log may not settle it alike."""
    return event_options(replace(log.origin.options, ties=log.ties, **log.origin.settled))


def rule_record(rule: Rule) -> dict[str, Any]:
    if rule.target is None:
        return {"episode": rule.episode.text}
    return {"episode": rule.episode.text, "target_where" if rule.target.condition else "target": rule.target.name}


def _stored_duration(duration: Duration | None) -> str | float | None:
    return duration if isinstance(duration, str | int | float | None) else as_typed(duration)


def _model_of(record: dict[str, Any]) -> Model:
    check_keys(record, "The file", ("window", "rules"), ("format", "version", "horizon", "quiet", "reading"))
    reading = record.get("reading", {})
    check_keys(reading, '"reading"', (), STORED_OPTIONS)
    if not isinstance(record["rules"], list):
        raise EpimineError('"rules" must be a list.')
    rules = []
    for place, rule in enumerate(record["rules"], 1):
        check_keys(rule, f"Rule {place}", ("episode",), ("target", "target_where", "scores"))
        targets: list[Target | None] = [*targets_of(rule.get("target"), rule.get("target_where"))]
        scores = rule["scores"] if isinstance(rule.get("scores"), dict) else {}
        text = rule["episode"]
        if record["version"] == 1 and isinstance(text, str):
            text = as_plain_episode(text)
        rules += [Rule(parse(text), target, scores) for target in targets or [None]]
    if record["version"] == 1:  # then, ties were unordered in every format unless the user said otherwise
        reading = {"ties": "unordered", "mask_version": "0.1"} | reading
    reading = event_options(ReadOptions(**reading))
    return Model(rules, record["window"], record.get("horizon"), record.get("quiet"), reading)
