"""A set of warning rules with all that is needed to apply them, and its JSON file."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from epimine.alerts.targets import Target, targets_of
from epimine.episodes import Episode, parse
from epimine.errors import EpimineError
from epimine.log.clock import Duration
from epimine.log.eventlog import EventLog
from epimine.log.options import STORED_OPTIONS, ReadOptions, event_options
from epimine.runtime.files import replacing

FORMAT, VERSION = "epimine model", 2

_DURATIONS = ("window", "horizon", "quiet")
_LARGEST_FILE = 64 << 20


@dataclass(frozen=True)
class Rule:
    episode: Episode
    target: Target | None = None
    scores: dict[str, Any] = field(default_factory=dict, compare=False)  # for people; nothing depends on them


@dataclass(frozen=True)
class Model:
    """Durations are as a user types them. With no horizon, a rule is never muted."""

    rules: list[Rule]
    window: Duration
    horizon: Duration | None = None
    quiet: Duration | None = None  # the horizon, if None
    reading: dict[str, Any] = field(default_factory=dict)  # those of STORED_OPTIONS that were given

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(rule.target for rule in self.rules if rule.target))


def reading_of(log: EventLog) -> dict[str, Any]:
    """What a model keeps of how a log was read, with what the data settled: a live log may not settle it alike."""
    return event_options(replace(log.origin.options, ties=log.ties, **log.origin.settled))


def rule_record(rule: Rule) -> dict[str, Any]:
    if rule.target is None:
        return {"episode": rule.episode.text}
    return {"episode": rule.episode.text, "target_where" if rule.target.condition else "target": rule.target.name}


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    record = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(model, name) for name in _DURATIONS},
        "reading": model.reading,
        "rules": [rule_record(rule) | {"scores": rule.scores} for rule in model.rules],
    }
    with replacing(path) as file:
        file.write(json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n")


def load_model(path: str | os.PathLike[str]) -> Model:
    """The model in a file, which a person may have edited. A key that it does not know is refused, not ignored."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise EpimineError(f"{name} is larger than a model's limit of {_LARGEST_FILE >> 20} MB. Check --model.")
        record = json.loads(text)
    except OSError as error:
        raise EpimineError(f"Cannot read the model {name}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        raise EpimineError(f"The model {name} is not valid JSON: {error}.") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise EpimineError(f"{name} is not a model. Write one with `epimine predict --save`.")
    if record.get("version") not in (1, VERSION):
        raise EpimineError(
            f"{name} is a model of version {record.get('version')!r}, and this epimine reads up to version {VERSION}. "
            "Write it again with `epimine predict --save`."
        )
    try:
        return _model_of(record)
    except EpimineError as error:
        raise EpimineError(f"In the model {name}: {error}") from error


def _model_of(record: dict[str, Any]) -> Model:
    _check_keys(record, "The file", ("window", "rules"), ("format", "version", "horizon", "quiet", "reading"))
    reading = record.get("reading", {})
    _check_keys(reading, '"reading"', (), STORED_OPTIONS)
    if not isinstance(record["rules"], list):
        raise EpimineError('"rules" must be a list.')
    rules = []
    for place, rule in enumerate(record["rules"], 1):
        _check_keys(rule, f"Rule {place}", ("episode",), ("target", "target_where", "scores"))
        targets: list[Target | None] = [*targets_of(rule.get("target"), rule.get("target_where"))]
        rules += [Rule(parse(rule["episode"]), target, rule.get("scores", {})) for target in targets or [None]]
    if record["version"] == 1:  # then, ties were unordered in every format unless the user said otherwise
        reading = {"ties": "unordered"} | reading
    reading = event_options(ReadOptions(**reading))
    return Model(rules, record["window"], record.get("horizon"), record.get("quiet"), reading)


def _check_keys(record: Any, what: str, needed: tuple[str, ...], allowed: tuple[str, ...]) -> None:
    if not isinstance(record, dict):
        raise EpimineError(f"{what} must be a JSON object.")
    for key in sorted(record.keys() - {*needed, *allowed}):
        raise EpimineError(f"{what} has the unknown key {key!r}. The keys are {', '.join((*needed, *allowed))}.")
    for key in (key for key in needed if key not in record):
        raise EpimineError(f"{what} lacks the key {key!r}.")
