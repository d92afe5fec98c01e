"""A feed that keeps its counter in a file, and goes on from there in a later run.

The last row of a text file may be half written, so it is set aside until more items follow. It is in the result, and
in the file beside the counts. A later run reads it again if it is given that file, and else counts it as it was.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.options import STORED_OPTIONS, ReadOptions, event_options, flag_of
from epimine.reading.formats.dna import Bases
from epimine.reading.reader import BadRowError
from epimine.reading.resuming import is_appendable
from epimine.reading.shaping.options import shaping_flags
from epimine.reading.times.settled import Settled
from epimine.runtime.interrupts import uninterrupted
from epimine.runtime.locks import sole_use
from epimine.runtime.messages import counted, note, warn
from epimine.streams import saving
from epimine.streams.arrivals import Arrivals
from epimine.streams.feeding import StreamFeed, can_be_resumed
from epimine.streams.per_group import SERIAL_END
from epimine.streams.reporting import Reporter
from epimine.streams.resuming import FileRecord, InputProgress
from epimine.streams.screening import Screen, Screened
from epimine.streams.state import CounterFull
from epimine.streams.stream_counter import StreamCounter

SECONDS_BETWEEN_CHECKPOINTS = 2.0
_WORK_PER_SAVING = 10  # a large checkpoint is written less often
_POLL_SECONDS = 0.1
# One file may need these where the files before it left no doubt, so a later run may add them.
_MAY_BE_ADDED = ("date_order", "decimal_mark", "repeated_hour")


class _LastRow(NamedTuple):
    events: Screened
    record: FileRecord
    as_read: EventBatch | None  # None if an earlier run read it


class CheckpointedFeed(StreamFeed):
    """With `append`, the input follows all that the file holds, apart from the files that it has counted."""

    def __init__(
        self,
        counter: StreamCounter,
        reading: ReadOptions,
        reporter: Reporter | None,
        path: str | os.PathLike[str],
        append: bool,
    ) -> None:
        if not can_be_resumed(reading):
            flags = " and ".join([*shaping_flags(reading), *([] if reading.debounce is None else ["--debounce"])])
            raise EpimineError(
                f"With {flags}, an item depends on earlier rows, which a --checkpoint does not keep. "
                "Count the whole input in one run."
            )
        super().__init__(counter, reading, reporter)
        self._path, self._append = os.fspath(path), append
        self._last_row: _LastRow | None = None
        self._replays_last_row = False  # whether the input holds it, though not in the file that it came from
        self._as_read: EventBatch | None = None  # the events that are being counted, before their groups were renamed
        self._record: FileRecord | None = None  # and their file
        self._lock = threading.RLock()  # held by whichever thread changes or saves the state
        self._is_consistent, self._is_saved, self._due = True, True, 0.0

    def run(self, source: Any) -> None:
        with sole_use(self._path):
            self._open(source)
            try:
                self._read(source)
                self._save()
                self._count_last_row()
                self._finish()
            except CounterFull as error:
                self._is_consistent = True
                self._save(error.uncounted)
                raise
            except KeyboardInterrupt:
                if self._save():
                    self._reporter.stop()
                    self._count_last_row()
                raise
            except EpimineError:
                if self._save() and (items := self.counter.items + self._last_row_items):
                    warn(f"{self._path} has the {counted(items, 'item')} before the error.")
                raise

    def _read(self, source: Any) -> None:
        try:
            with self._saving_meanwhile(), closing(self._batches(source, self._progress.settled_before)) as batches:
                for batch, settled in batches:
                    if isinstance(batch, Bases):
                        self._take_bases(batch, settled)
                    else:
                        self._take(batch, settled)
        except BadRowError as error:
            if not self._progress.is_in_unfinished_line(error):
                raise
            warn(f"The last line of {error.source} has no end and cannot be read yet. The next run reads it again.")
        else:
            self._progress.check_all_given()
        if not self._progress.is_confirmed:
            raise self._progress.other_input()
        if self._last_row and self._last_row.as_read is None and self._progress.includes(self._last_row.record):
            self._last_row = None  # its file was read again, and the row is no longer an event

    def _open(self, source: Any) -> None:
        plan = self.counter.plan
        self.counter.read_with = event_options(self._reading)
        if not os.path.exists(self._path):
            self._progress, self._group_prefix = InputProgress(source, self._reading, plan, None), ""
            self._save()  # a folder that cannot be written to should cost no input
            self._due = 0.0
            return
        facts, arrays = saving.read(self._path)
        saved = facts.get("input", {})
        if self._reading.mask_version is None:  # the counts name types by the masks that they were made with
            self._reading = replace(self._reading, mask_version=saved.get("reading", {}).get("mask_version"))
        self._check_options(facts, saved)
        self.counter = self.counter.going_on_from(facts, arrays)
        self.counter.read_with = event_options(self._reading)
        if saved.get("uncounted"):
            self.counter.add(Arrivals.from_plain(saved["uncounted"]))
        self._screen = Screen(self._reading, plan.timed, **saved.get("screen", {"latest": facts["latest"]}))
        self._progress = InputProgress(source, self._reading, plan, saved.get("progress"))
        if row := saved.get("last_row"):
            self._last_row = _LastRow(_screened_from(row), self._progress.records[row["record"]], None)
        items = self.counter.items + self._last_row_items
        self._group_prefix = f"{items}{SERIAL_END}" if items else ""
        self._reporter.go_on_from(items, saved.get("time"))
        if not self._append or self._progress.repeats_last_input():
            is_reread = self._last_row is not None and self._progress.includes(self._last_row.record)
            self._progress.expect_last_input(with_last_row=not is_reread, debouncer=self._screen.debouncer)
            self._replays_last_row = not is_reread
        note(f"Going on from {self._path}, which has counted {counted(items, 'item')}.")

    def _check_options(self, facts: dict[str, Any], saved: dict[str, Any]) -> None:
        before, now = saved.get("reading", {}), event_options(self._reading)
        differing = self.counter.plan.differences(saving.plan_of(facts))
        differing += [
            flag_of(name)
            for name, value in before.items()
            if value != now.get(name) and not (value is None and name in _MAY_BE_ADDED)
        ]
        if differing:
            raise EpimineError(
                f"{self._path} was made with another {' and '.join(differing)}. "
                "Give the options of that run, or name another --checkpoint."
            )
        if not self._append and not saved:
            raise EpimineError(f"{self._path} was saved from Python. Add --append to go on from it.")

    def _take(self, batch: EventBatch, settled: Settled) -> None:
        with self._changing():
            if self._last_row and (self._last_row.as_read is not None or self._replays_last_row):
                self._count_last_row()
            batch = batch.part(self._progress.skip(batch, settled))
            if not len(batch.rows):
                return
            if self._last_row and self._progress.has_reached(self._last_row.record):
                self._last_row = None
            self._count_last_row()
        events = self._screen.judge(self._progress.in_own_groups(batch, self._group_prefix))
        record = self._progress.record
        if record is None or not is_appendable(record.path) or (events.late.any() and not self._reading.skip_bad_rows):
            self._count_from(events, batch, record)
            return
        last = int(np.searchsorted(batch.rows, batch.rows[-1]))
        self._count_from(events.part(0, last), batch, record)
        with self._changing():
            self._last_row = _LastRow(events.part(last), record, batch.part(last))

    def _take_bases(self, bases: Bases, settled: Settled) -> None:
        """No base is ever half written, so none is set aside."""
        with self._changing():
            bases = bases.take(slice(self._progress.skip(bases, settled), None))
        if len(bases):
            self._count_bases(self._progress.in_own_groups(bases, self._group_prefix))

    def _step_in_bases(self, bases: Bases) -> int:
        with self._changing():
            return super()._step_in_bases(bases)

    def _add_bases(self, bases: Bases) -> None:
        self._progress.note_read(bases)
        self._progress.note_counted(bases, self._progress.record)
        super()._add_bases(bases)

    def _count_from(self, events: Screened, as_read: EventBatch | None, record: FileRecord | None) -> None:
        self._as_read, self._record = as_read, record
        self._count(events)

    def _count_last_row(self) -> None:
        with self._changing():
            if row := self._last_row:
                self._last_row = None
                self._count_from(row.events, row.as_read, row.record)

    @property
    def _last_row_items(self) -> int:
        return int(self._last_row.events.kept.sum()) if self._last_row else 0

    def _step(self, events: Screened) -> None:
        with self._changing():
            if self._as_read is not None:
                self._progress.note_read(self._as_read.part(0, events.size))
                self._as_read = self._as_read.part(events.size)
            self._progress.note_counted(events.batch, self._record)
            super()._step(events)

    def _report(self) -> None:
        with self._lock:  # asking a counter for its result changes it
            super()._report()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """The counts and the place in the input change together. A change that stops half way is never saved."""
        with uninterrupted(), self._lock:
            was_consistent, self._is_consistent, self._is_saved = self._is_consistent, False, False
            yield
            self._is_consistent = was_consistent
            self._save_if_due()

    @contextmanager
    def _saving_meanwhile(self) -> Iterator[None]:
        """While the reader waits for a silent pipe, another thread saves what came before the silence."""
        stopped = threading.Event()

        def work() -> None:
            while not stopped.wait(_POLL_SECONDS):
                with self._lock, suppress(EpimineError):  # the next save of the main thread reports it
                    if not stopped.is_set():
                        self._save_if_due()

        threading.Thread(target=work, name="epimine-checkpoint", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
            with self._lock:  # waits for a save that is under way
                pass

    def _save_if_due(self) -> None:
        if not self._is_saved and time.monotonic() >= self._due:
            self._save()

    def _save(self, uncounted: Arrivals | None = None) -> bool:
        """`uncounted` are items that were read, and that a full counter gave back. Returns whether it saved."""
        if not self._is_consistent or not self._progress.is_confirmed:
            return False
        began, row, given = time.monotonic(), self._last_row, event_options(self._reading)
        facts, arrays = self.counter.to_plain()
        facts["input"] = {
            # Items are taken in the order of their rows, so --ties changes nothing.
            "reading": {name: given.get(name) for name in STORED_OPTIONS if name != "ties"},
            "progress": self._progress.to_plain(row.as_read if row else None),
            "screen": self._screen.to_plain(),
            "time": None if self._reporter.latest is None else str(self._reporter.latest),
            "last_row": self._plain_row(row) if row else None,
            "uncounted": uncounted.to_plain() if uncounted else None,
        }
        saving.write(self._path, facts, arrays)
        self._is_saved = True
        self._due = time.monotonic() + max(SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_SAVING * (time.monotonic() - began))
        return True

    def _plain_row(self, row: _LastRow) -> dict[str, Any]:
        batch, late, kept = row.events
        return {
            "record": next(place for place, each in enumerate(self._progress.records) if each is row.record),
            "items": row.events.arrivals(self.counter.plan.timed).to_plain(),  # all that `StreamCounter.load` needs
            "types": batch.types.to_list(),
            "groups": None if batch.groups is None else batch.groups.to_list(),
            "times": None if batch.times is None else batch.times.tolist(),
            "rows": batch.rows.tolist(),
            "tick": str(batch.clock.tick),
            "dated": batch.clock.dated,
            "late": late.tolist(),
            "kept": kept.tolist(),
        }


def _screened_from(row: dict[str, Any]) -> Screened:
    batch = EventBatch(
        None if row["times"] is None else np.array(row["times"], np.int64),
        pl.Series(row["types"]),
        None if row["groups"] is None else pl.Series(row["groups"]),
        np.array(row["rows"], np.int64),
        Clock(Fraction(row["tick"]), row["dated"]),
    )
    return Screened(batch, np.array(row["late"]), np.array(row["kept"]))
