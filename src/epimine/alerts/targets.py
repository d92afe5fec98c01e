"""The events to warn of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epimine.log.batch import EventBatch
from epimine.log.eventlog import EventLog
from epimine.log.options import as_texts
from epimine.reading.conditions import Condition, parse_condition
from epimine.reading.text import tidy_one
from epimine.runtime.arrays import Flags
from epimine.runtime.strings import has_value


@dataclass(frozen=True)
class Target:
    """The events of the type `name` or, with a condition, those whose row meets it. `name` then spells it."""

    name: str
    condition: Condition | None = None

    @classmethod
    def where(cls, text: str) -> "Target":
        condition = parse_condition(text, "--target-where")
        return cls(f"{condition.column}{'=' if condition.equal else '!='}{condition.value}", condition)

    def in_log(self, log: EventLog) -> Flags:
        if self.condition is not None:
            return log.events_where(*self.condition)
        return log.types == log.type_codes.get(self.name, -1)

    def in_batch(self, batch: EventBatch) -> Flags:
        if self.condition is None:
            return (batch.types == self.name).to_numpy()
        assert batch.columns is not None
        return np.equal(has_value(batch.columns[self.condition.column], self.condition.value), self.condition.equal)


def targets_of(target: Any, target_where: Any) -> list[Target]:
    """Each type and each condition that a user gives is a target of its own."""
    types = [Target(tidy_one(name)) for name in as_texts(target, "--target")]
    return list(dict.fromkeys([*types, *map(Target.where, as_texts(target_where, "--target-where"))]))


def columns_for(targets: list[Target]) -> list[str]:
    """The columns that must be read to tell the targets' events."""
    return list(dict.fromkeys(target.condition.column for target in targets if target.condition))
