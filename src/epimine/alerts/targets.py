"""The events to warn of."""

from dataclasses import dataclass
from typing import Any

from epimine.log.batch import EventBatch
from epimine.log.eventlog import EventLog
from epimine.log.options import as_texts
from epimine.reading.conditions import Condition, parse_condition
from epimine.reading.text import tidy_one
from epimine.runtime.arrays import Flags
from epimine.runtime.messages import warn


@dataclass(frozen=True)
class Target:
    """The events of the type `name` or, with a condition, those whose row meets it. `name` then spells it."""

    name: str
    condition: Condition | None = None

    @classmethod
    def where(cls, text: str) -> "Target":
        condition = parse_condition(text, "--target-where")
        return cls(str(condition), condition)

    def in_log(self, log: EventLog) -> Flags:
        if (condition := self.condition) is None:
            return log.types == log.type_codes.get(self.name, -1)

        options = log.origin.options
        on_text = (lambda place, cause: warn(f"{cause} Such rows are no targets.")) if options.skip_bad_rows else None
        return log.events_meeting(
            condition.column, lambda texts: condition.met_by(texts, options.decimal_mark, on_text)
        )

    def in_batch(self, batch: EventBatch, decimal_mark: str | None = None) -> Flags:
        if self.condition is None:
            return (batch.types == self.name).to_numpy()
        assert batch.columns is not None

        def mention(place: int, cause: str) -> None:
            warn(f"Row {batch.rows[place]:,} is no target. {cause}")

        return self.condition.met_by(batch.columns[self.condition.column], decimal_mark, mention)


def targets_of(target: Any, target_where: Any) -> list[Target]:
    """Each type and each condition that a user gives is a target of its own."""
    types = [Target(tidy_one(name)) for name in as_texts(target, "--target")]
    return list(dict.fromkeys([*types, *map(Target.where, as_texts(target_where, "--target-where"))]))


def columns_for(targets: list[Target]) -> list[str]:
    """The columns that must be read to tell the targets' events."""
    return list(dict.fromkeys(target.condition.column for target in targets if target.condition))
