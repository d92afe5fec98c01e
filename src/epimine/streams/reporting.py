"""Results over time: `--every` and `--snapshots`."""

import io
import math
import os
import re
import sys
from collections.abc import Callable
from fractions import Fraction

import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock, Duration
from epimine.results.writing import write_data
from epimine.runtime.messages import printable
from epimine.streams.plan import NANOSECONDS, Limit
from epimine.streams.stream_counter import StreamCounter

CounterCallback = Callable[[StreamCounter], None]


class Reporter:
    """Says when a result is due, and gives it to `report` and `snapshots`. With no arguments, none is ever due.

    Periods of time are counted from 1970, and one ends when an item of a later one arrives.
    """

    def __init__(
        self,
        every: Duration | None = None,
        report: CounterCallback | None = None,
        snapshots: str | os.PathLike[str] | None = None,
    ) -> None:
        every = re.sub(r"(?<=\d)_(?=\d)", "", every) if isinstance(every, str) else every  # as in 100_000
        self.every = Limit.of(every, "--every", least_time=1)
        if every is None and (report is not None or snapshots is not None):
            raise EpimineError(f"{'report=' if snapshots is None else '--snapshots'} and --every go together.")
        if every is not None and report is None and snapshots is None:
            raise EpimineError("every= and report= go together: report is called with the counter. Or name snapshots=.")
        self.timed = self.every is not None and self.every.timed
        self._report, self._snapshots = report, snapshots
        self.latest: Fraction | None = None  # the stream's time
        self._clock = Clock()
        self._written: int | None = None  # the items in the last snapshot, of this run or the one before

    def go_on_from(self, items: int, latest: str | None) -> None:
        """After a checkpoint, whose run has given its own results."""
        self._written, self.latest = items or None, None if latest is None else Fraction(latest)

    def stop(self) -> None:
        """No more results are due, though a last snapshot can be written."""
        self.every, self.timed = None, False

    def items_until_due(self, items: int) -> int:
        return sys.maxsize if self.every is None or self.timed else self.every.length - items % self.every.length

    def is_due_after(self, items: int) -> bool:
        return self.every is not None and not self.timed and items % self.every.length == 0

    def is_due_before(self, batch: EventBatch) -> bool:
        """Whether the first event lies in a later period than those before it."""
        if not self.timed or batch.times is None:
            return False
        if not batch.clock.dated:
            raise EpimineError(
                "--every has a unit, but the times are plain numbers. Leave the unit out to count items, "
                "or say what the numbers count with --time-unit s, ms, us or ns."
            )
        return self.latest is not None and int(batch.times[0]) * batch.clock.tick >= self._end_of_period(self.latest)

    def events_in_period(self, batch: EventBatch) -> int:
        """How many events come before the first of a later period."""
        if not self.timed or batch.times is None:
            return len(batch)
        end = self._end_of_period(self._later(int(batch.times[0]) * batch.clock.tick))
        later = batch.times >= math.ceil(end / batch.clock.tick)
        return int(later.argmax()) if later.any() else len(batch)

    def _end_of_period(self, time: Fraction) -> Fraction:
        assert self.every
        length = Fraction(self.every.length, NANOSECONDS)
        return (time // length + 1) * length

    def _later(self, time: Fraction) -> Fraction:
        return time if self.latest is None else max(time, self.latest)

    def remember(self, batch: EventBatch) -> None:
        if batch.times is not None and (self._report or self._snapshots):
            self.latest, self._clock = self._later(int(batch.times.max()) * batch.clock.tick), batch.clock

    def report(self, counter: StreamCounter) -> None:
        if self._report is not None:
            self._report(counter)
        self.write_snapshot(counter)

    def write_snapshot(self, counter: StreamCounter, frame: pl.DataFrame | None = None) -> None:
        """Unless the last had the same items. `frame` is the counter's result, if the caller has it already."""
        if self._snapshots is None or (self._written is not None and counter.items <= self._written):
            return
        stamps = [pl.lit(counter.items, pl.Int64).alias("items")]
        if self.latest is not None:
            time = self._clock.times(pl.Series([self.latest // self._clock.tick]))
            stamps.append(pl.lit(time).first().alias("time"))
        frame, lines = counter.to_frame() if frame is None else frame, io.BytesIO()
        if frame.height:
            write_data(frame.select(*stamps, pl.all()), "jsonl", lines)
        self._write(self._snapshots, lines.getvalue())
        self._written = counter.items

    def _write(self, path: str | os.PathLike[str], lines: bytes) -> None:
        """The first snapshot of a new count replaces the file, so a run that fails before it changes nothing."""
        try:
            if path == "-":
                text = lines.decode()
                sys.stdout.write("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)
                sys.stdout.flush()
            else:
                with open(path, "wb" if self._written is None else "ab") as file:
                    file.write(lines)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise EpimineError(
                f"Cannot write the snapshots to {os.fspath(path)}: {error.strerror or error}."
            ) from error
