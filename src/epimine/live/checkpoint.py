"""The file that holds a live run's whole state, so that a new process can go on where it stopped."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from epimine.automata.layout import NONE, Records
from epimine.episodes.notation import as_plain_episode, parse
from epimine.errors import EpimineError
from epimine.live.clock_jumps import LANES, TIME_HISTORY
from epimine.live.consumer import Snapshot
from epimine.live.feed import Position, checksum_of
from epimine.live.rotation import FilePosition
from epimine.runtime.stored import Arrays, damaged, restore, store

KIND, VERSION = "watch checkpoint", 2

_WORK_PER_SAVE = 10  # so that saving takes at most about a tenth of the time


@dataclass(frozen=True)
class Saved:
    """What a checkpoint holds. Tables are kept column by column, so that their layout in memory may change."""

    path: str
    facts: dict[str, Any]
    columns: Arrays

    def table(self, name: str, dtype: np.dtype) -> Records:
        fields = dtype.names or ()
        table = np.zeros(len(self.columns[f"{name}.{fields[0]}"]), dtype)
        for field in fields:
            table[field] = self.columns[f"{name}.{field}"]
        return table

    def check_terms(self, terms: dict[str, Any]) -> None:
        saved, unknown = self.facts["terms"], self.facts.get("unknown terms", ())
        differing = [term for term in terms | saved if saved.get(term) != terms.get(term) and term not in unknown]
        if differing:
            raise EpimineError(
                f"{self.path} was saved with other {' and '.join(differing)}. "
                "Run with the same options as before, or name another --checkpoint."
            )


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._due = os.fspath(path), 0.0

    @property
    def exists(self) -> bool:
        return os.path.exists(self._path)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def make_due(self) -> None:
        self._due = 0.0

    def save(self, snapshot: Callable[[], Snapshot]) -> None:
        began = time.monotonic()
        facts, tables = snapshot()
        columns = {
            f"{name}.{field}": table[field] for name, table in tables.items() for field in table.dtype.names or ()
        }
        store(self._path, KIND, VERSION, facts, columns)
        self._due = began + _WORK_PER_SAVE * (time.monotonic() - began)

    def restore(self, apply: Callable[[Saved], None]) -> None:
        """Give `apply` what the file holds, if there is one."""
        if self.exists:
            saved = Saved(self._path, *restore(self._path, KIND, VERSION, {1: _from_version_1}))
            try:
                apply(saved)
            except (KeyError, TypeError, ValueError) as error:
                raise damaged(self._path) from error


def _from_version_1(old: dict[str, Any], columns: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Version 1 knew an input by its first event and inode, and its ties were unordered unless it said otherwise."""
    position = Position()
    if (place := old["position"]) is not None:
        file = FilePosition(inode=place["inode"]) if place["inode"] is not None else None
        position = Position(place["row"], (checksum_of(*place["first_event"]),), file, place["header"])
    held = {"is_ordinary" if name == "turn" else name: column for name, column in old["waiting"].items()}
    rules = [rule | {"episode": parse(as_plain_episode(rule["episode"])).text} for rule in old["terms"]["rules"]]
    facts = {
        "terms": {"--ties": "unordered", "--mask-version": "0.1"} | old["terms"] | {"rules": rules},
        "unknown terms": ["--decimal-mark"],
        "position": position.to_json(),
        "clock": old["clock"],
        "buffer": {"held": held, "times": [old["latest"], old.get("previous", old["latest"])]},
        "forgotten": {},
        "consumer": {"groups": old["groups"], "unseen": []},
    }
    if "courses.lane" in columns:
        old_names = {"rows_ahead": "spell", "rows_behind": "returns", "late_rows": "lates"}
        for field in TIME_HISTORY.names or ():
            columns[f"time histories.{field}"] = columns.pop(f"courses.{old_names.get(field, field)}")
    else:
        columns = _with_lanes(columns)
    return facts | {"shaping": {"debounce": _debounce_of_version_1(old, columns)}}, columns


def _debounce_of_version_1(old: dict[str, Any], columns: Arrays) -> list[tuple[str, str, int]]:
    """Each type's latest time in a group was a cell, whose key came after those of the nodes, targets and rules."""
    if old["clock"] is None:
        return []
    targets = sum(name.startswith("target ") for name in old["waiting"])
    first_key = len(columns["tallies.minimal"]) + targets + len(old["terms"]["rules"])
    billionths = int(Fraction(old["clock"]["tick"]) * 10**9)
    cells = zip(*(columns[f"cells.{field}"].tolist() for field in ("stamp", "key", "group")), strict=True)
    return [
        (old["types"][key - first_key], old["groups"][place // LANES], time * billionths)
        for time, key, place in sorted(cells)
        if key >= first_key
    ]


def _with_lanes(columns: Arrays) -> Arrays:
    """The earliest checkpoints had one place for each group, which becomes its first lane."""
    histories = np.zeros(len(columns["groups.last"]), TIME_HISTORY)
    histories["ahead"], histories["since"] = columns["groups.last"], columns["groups.first"]
    histories["rows_ahead"] = columns["groups.instant"] != NONE
    widened = {f"time histories.{field}": histories[field] for field in TIME_HISTORY.names or ()}
    for name, column in columns.items():
        if name.startswith("groups."):
            widened[name] = np.full(len(column) * LANES, NONE, column.dtype)
            widened[name][::LANES] = column
        else:
            widened[name] = column * LANES if name.endswith(".group") else column
    return widened
