"""From files and pipes to a counter, with checkpoints."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches
from epimine.reading.sources import list_sources
from epimine.runtime.messages import note, progress
from epimine.runtime.stored import restore, store
from epimine.streams import saving
from epimine.streams.arrivals import Arrivals, in_nanoseconds
from epimine.streams.counter import StreamCounter, TimeRunsBackwards
from epimine.streams.interrupts import uninterrupted
from epimine.streams.items import NO_ITEMS
from epimine.streams.plan import Plan

SECONDS_BETWEEN_CHECKPOINTS = 2.0
_WORK_PER_SAVING = 10  # a large checkpoint is written less often
_BATCH_BYTES = 4 << 20


def has_records(reading: ReadOptions) -> bool:
    """Whether groups follow one another and never return, as files of tokens and FASTA's records do."""
    return reading.tokens is not None and reading.by in (None, ["record"])


def arrivals_in(source: Any, reading: ReadOptions, plan: Plan) -> Iterator[tuple[EventBatch, Arrivals]]:
    for batch in batches(source, reading, need_time=plan.timed, batch_bytes=_BATCH_BYTES):
        times = NO_ITEMS.times
        if plan.timed and batch.times is not None:
            if not batch.clock.dated:
                raise EpimineError(
                    "--max-gap or --last has a unit, but the times are plain numbers. Leave the unit out to count "
                    "items, or say what the numbers count with --time-unit s, ms, us or ns."
                )
            times = in_nanoseconds(batch.times, batch.clock.tick)
        yield batch, Arrivals(batch.types, batch.groups, times)


class _Fingerprint:
    """Of the items that one input has given, however they were cut into batches."""

    def __init__(self) -> None:
        self.items, self._digests = 0, [hashlib.sha256() for _ in Arrivals._fields]

    def add(self, arrivals: Arrivals) -> None:
        self.items += len(arrivals.types)
        for digest, names in zip(self._digests, arrivals[:2], strict=False):
            if isinstance(names, pl.Series):
                digest.update(f"{names.str.join(chr(0)).item()}\0".encode())
        self._digests[-1].update(arrivals.times.astype("<i8").tobytes())

    @property
    def position(self) -> "_Position":
        return _Position(self.items, hashlib.sha256(b"".join(each.digest() for each in self._digests)).hexdigest())


class _Position(NamedTuple):
    items: int
    fingerprint: str


class _OtherInput(EpimineError):
    """The input is not the one that a checkpoint was counting."""


class Feed:
    """Reads one input into `counter`. With a checkpoint, it skips what an earlier run has counted of that input."""

    def __init__(
        self, counter: StreamCounter, reading: ReadOptions, checkpoint: str | os.PathLike[str] | None = None
    ) -> None:
        self.counter, self.reading, self._checkpoint = counter, reading, checkpoint
        self._read, self._resumes_at = _Fingerprint(), _Fingerprint().position
        self._due = 0.0
        self._files: list[str | None] = []
        self._may_be_new = False

    @property
    def _options(self) -> dict[str, Any]:
        """What decides whether the items of another input are of the same kind."""
        return {name: getattr(self.reading, name) for name in ("tokens", "event", "by", "where", "templates", "mask")}

    def resume(self, source: Any, append: bool, memory: int | None, threads: int | None) -> None:
        """Take up the checkpoint, if there is one. With `append`, the input follows all that it holds.

        A rerun with `append` must not count twice, so the last run's files are resumed if they still begin alike.
        """
        if (path := self._checkpoint) is None:
            return
        names = (each.path for each in list_sources(source))
        self._files = [os.path.realpath(name) if name and os.path.isfile(name) else None for name in names]
        if not os.path.exists(path):
            self._save()  # a folder that cannot be written to should cost no input
            self._due = 0.0
            return
        facts, arrays = restore(path, saving.KIND, saving.VERSION)
        differing = self.counter.plan.differences(saving.plan_of(facts))
        differing += [f"--{name}" for name, value in facts.get("reading", {}).items() if value != self._options[name]]
        if differing:
            raise EpimineError(
                f"{os.fspath(path)} was made with another {' and '.join(differing)}. "
                "Give the options of that run, or name another --checkpoint."
            )
        if not append and "position" not in facts:
            raise EpimineError(f"{os.fspath(path)} was saved from Python. Add --append to go on from it.")
        self.counter = StreamCounter.from_plain(facts | {"top": self.counter.top}, arrays, memory, threads)
        self._may_be_new = append and all(self._files) and self._files == facts.get("files")
        if self._may_be_new or not append:
            self._resumes_at = _Position(*facts["position"])
        else:
            self._begin_new_input()
        note(f"Going on from {os.fspath(path)}, which has counted {self.counter.items:,} items.")

    def _begin_new_input(self) -> None:
        self._read, self._resumes_at, self._may_be_new = _Fingerprint(), _Fingerprint().position, False
        if has_records(self.reading):
            self.counter.close_groups(but="")

    def run(self, source: Any, every: int | None = None, report: Callable[[StreamCounter], None] | None = None) -> None:
        """Count to the end of the input. `report` gets the counter after each `every` items.

        The checkpoint is also written on Ctrl-C.
        """
        try:
            self._run(source, every, report)
        except _OtherInput:
            if not self._may_be_new:
                raise
            self._begin_new_input()
            self._run(source, every, report)

    def _run(self, source: Any, every: int | None, report: Callable[[StreamCounter], None] | None) -> None:
        try:
            with progress("Counting") as shown:
                for batch, arrivals in arrivals_in(source, self.reading, self.counter.plan):
                    begin = self._skip(arrivals)
                    while begin < len(arrivals.types):
                        end = begin + min(self.counter.pace, every - self.counter.items % every if every else 2**62)
                        self._count(arrivals.part(begin, end), batch.rows[begin:end])
                        begin = end
                        if every is None:
                            shown.advance(detail=f"{self.counter.items:,} items")
                        elif report and self.counter.items % every == 0:
                            report(self.counter)
                        if time.monotonic() >= self._due:
                            self._save()
        except KeyboardInterrupt:
            self._save()
            raise
        if self._read.items < self._resumes_at.items:
            raise self._other_input()
        self._save()

    def _skip(self, arrivals: Arrivals) -> int:
        """How many of these items the checkpoint holds already."""
        known = max(0, min(self._resumes_at.items - self._read.items, len(arrivals.types)))
        if known:
            with uninterrupted():
                self._read.add(arrivals.part(0, known))
                if self._read.items == self._resumes_at.items and self._read.position != self._resumes_at:
                    raise self._other_input()
        return known

    def _other_input(self) -> EpimineError:
        return _OtherInput(
            f"The input does not begin with the {self._resumes_at.items:,} items that {self._checkpoint} has counted. "
            "If it is what came after them, add --append; else give the same input, or name another --checkpoint."
        )

    def _count(self, arrivals: Arrivals, rows: Any) -> None:
        with uninterrupted():
            try:
                self.counter.add(arrivals)
            except TimeRunsBackwards as error:
                raise EpimineError(f"The time in row {rows[error.place]:,} {error.cause}") from error
            if self._checkpoint is not None:
                self._read.add(arrivals)
            if arrivals.groups is not None and has_records(self.reading):
                self.counter.close_groups(but=arrivals.groups[-1])

    def _save(self) -> None:
        unproven = self._read.items <= self._resumes_at.items and self._read.position != self._resumes_at
        if self._checkpoint is None or unproven:
            return
        began = time.monotonic()
        facts, arrays = self.counter.to_plain()
        facts |= {"position": self._read.position, "reading": self._options, "files": self._files}
        store(self._checkpoint, saving.KIND, saving.VERSION, facts, arrays)
        self._due = time.monotonic() + max(SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_SAVING * (time.monotonic() - began))
