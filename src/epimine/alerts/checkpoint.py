"""A watcher's whole state in a file, so that a new process can go on where it stopped."""

import os
import time
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from epimine.alerts.feed import Position
from epimine.alerts.lanes import COURSE
from epimine.alerts.model import event_options, rule_record
from epimine.alerts.watcher import Watcher
from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.names import Names
from epimine.log.options import ReadOptions
from epimine.machines.layout import Table
from epimine.runtime.stored import damaged, restore, store

KIND, VERSION = "watch checkpoint", 1

_WORK_PER_SAVE = 10  # so that saving takes at most about a tenth of the time


class Checkpoint:
    """Opening one puts its state into the watcher, and gives the `position` to go on from."""

    def __init__(self, path: str | os.PathLike[str], watcher: Watcher, reading: ReadOptions) -> None:
        self._path, self._watcher, self._due = path, watcher, 0.0
        self._terms = {
            "rules": [rule_record(rule) for rule in watcher.model.rules],
            **{option: str(length) for option, length in watcher.lengths.items() if option != "--lateness"},
            **{f"--{name.replace('_', '-')}": value for name, value in event_options(reading).items()},
        }
        self.position: Position | None = None
        if os.path.exists(path):
            self._restore()
        else:
            self.save(None)  # a path that cannot be written must fail now, not after the first alert
            self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, position: Position | None) -> None:
        """Every alert of the events up to `position` must have been delivered."""
        began, watcher = time.monotonic(), self._watcher
        machines = watcher.machines
        tables = machines.snapshot() | {"courses": watcher.lanes.courses}
        facts = {
            "terms": self._terms,
            "position": position and asdict(position),
            "clock": machines.clock and asdict(machines.clock) | {"tick": str(machines.clock.tick)},
            "groups": machines.group_names.names,
            "types": watcher.types.names,
            "waiting": watcher.room.held.to_dict(as_series=False),
            "latest": watcher.room.latest,
            "previous": watcher.room.previous,
        }
        columns = {
            f"{name}.{field}": table[field] for name, table in tables.items() for field in table.dtype.names or ()
        }
        store(self._path, KIND, VERSION, facts, columns)
        self._due = began + _WORK_PER_SAVE * (time.monotonic() - began)

    def _restore(self) -> None:
        facts, columns = restore(self._path, KIND, VERSION)
        try:
            for term in {**self._terms, **facts["terms"]}:
                if facts["terms"].get(term) != self._terms.get(term):
                    raise EpimineError(
                        f"{os.fspath(self._path)} was saved with other {'rules' if term == 'rules' else term}. "
                        "Run with the same options as before, or name another --checkpoint."
                    )
            if facts["clock"] is not None:
                self._apply(facts, columns)
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(self._path) from error

    def _apply(self, facts: dict[str, Any], columns: dict[str, np.ndarray]) -> None:
        watcher = self._watcher
        tables = {name: _table(columns, name, like.dtype) for name, like in watcher.machines.state._asdict().items()}
        clock = Clock(**facts["clock"] | {"tick": Fraction(facts["clock"]["tick"])})
        watcher.machines.restore(tables, facts["groups"], clock)
        watcher.lanes.restore(_table(columns, "courses", COURSE) if "courses.lane" in columns else None)
        watcher.types = Names(facts["types"], fixed=not watcher.is_debounced)
        watcher.room.hold(pl.DataFrame(facts["waiting"], watcher.room.held.schema))
        watcher.room.latest, watcher.room.previous = facts["latest"], facts.get("previous", facts["latest"])
        self.position = facts["position"] and Position(**facts["position"])


def _table(columns: dict[str, np.ndarray], name: str, dtype: np.dtype) -> Table:
    fields = dtype.names or ()
    table = np.zeros(len(columns[f"{name}.{fields[0]}"]), dtype)
    for field in fields:
        table[field] = columns[f"{name}.{field}"]
    return table
