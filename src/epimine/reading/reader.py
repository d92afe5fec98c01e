"""The one pipeline from sources to batches of events, which `read` collects and `batches` hands on."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError, whole_number
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.eventlog import Origin, RowPlaces
from epimine.log.events import IS_END, UNENDED
from epimine.log.options import ReadOptions, Ties
from epimine.reading.account import Account, RowCounts, extremes_of
from epimine.reading.columns import no_such_column
from epimine.reading.naming import TypesAndGroups, column_text, file_names, names_of
from epimine.reading.parts import Part, Parts
from epimine.reading.shaping.options import check_shaping
from epimine.reading.table import Fault
from epimine.reading.templates import Templates, check_masks
from epimine.reading.times.instants import ColumnError
from epimine.reading.times.reader import Ticks, TimeReader
from epimine.reading.times.rivals import UndecidedError
from epimine.reading.times.settled import Settled

BATCH_BYTES = 8 << 20
_STRAYS_IN_A_PIECE = 100


class BadRowError(EpimineError):
    """A row stops the reading. `line` is its place in `source`, if that is a text of lines."""

    def __init__(self, message: str, source: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.source, self.line = source, line


class LeftOut(NamedTuple):
    """What the rows that `--where`, `--start` or `--end` left out of a piece say of the log's time, in ticks."""

    clock: Clock
    ties: Ties
    last_row: int  # of the piece
    first: int  # the log's first time so far, within its bounds
    last: int  # its last time so far, with ends and whatever the bounds
    reached: int | None = None  # the piece's own latest time within the bounds, if that is later than its events


class Reader:
    """Iterate over it, once, for the batches of a log. Afterwards `clock`, `bounds` and `account` describe the whole.

    With `look_ahead`, rows whose times have several readings are held in memory until a later row decides. With
    `reread`, for sources that can be read twice, that row is found by a pass of its own and nothing is held.
    `settled` is what an earlier reader of the same input has left. The columns in `may_lack` need not be there.
    `on_note` hears each note as it arises. `on_left_out` hears of a piece that has lost rows before its batch goes
    out, and again after it if they were the latest. Batches that are `for_builder` may hold names as Categorical.
    The other arguments are those of `batches`.
    """

    def __init__(
        self,
        source: Any,
        options: ReadOptions,
        *,
        need_time: bool = True,
        batch_bytes: int = BATCH_BYTES,
        on_bad_row: Callable[[str], None] | None = None,
        keep_columns: Sequence[str] = (),
        may_lack: Sequence[str] = (),
        look_ahead: bool = False,
        reread: bool = False,
        for_builder: bool = False,
        settled: Settled | None = None,
        on_note: Callable[[str], None] = lambda text: None,
        on_left_out: Callable[[LeftOut], None] | None = None,
    ) -> None:
        self._on_left_out, self._for_builder = on_left_out, for_builder
        self.options, self._batch_bytes = options, whole_number(batch_bytes, "batch_bytes")
        self._on_bad_row, self._on_note, self._look_ahead = on_bad_row, on_note, look_ahead
        self.is_live = on_bad_row is not None
        check_shaping(options, Clock(blank=True))
        self._need_time = (need_time or options.reads_times or options.in_order) and options.has_times
        # Rows that have no times are in order as they stand, so their numbers serve until they get their positions.
        self._times_are_rows = need_time and not options.has_times
        self._extremes: list[Fraction] = []
        self._places = RowPlaces() if look_ahead else None  # only a log in memory can afford them
        self._keep_columns, self._reread = keep_columns, source if reread else None
        check_masks(options)
        self._templates = Templates(options)
        self._notes: dict[str, None] = {}
        self._moments: tuple[Fraction | None, Fraction | None] | None = None
        self._times = TimeReader(options, self._note, settled)
        self.counts = RowCounts()
        self._parts = Parts(
            source,
            options,
            self._times if self._need_time else None,
            self.counts,
            self._note,
            batch_bytes=self._batch_bytes,
            keep_columns=keep_columns,
            may_lack=may_lack,
            is_live=self.is_live,
            read_ahead=look_ahead,
        )
        self._files = file_names([each.name for each in self._parts.sources]) if options.by_file else {}

    @property
    def clock(self) -> Clock:
        return Clock() if self._times_are_rows else self._times.clock

    @property
    def lacking(self) -> list[str]:
        return self._parts.lacking

    @property
    def settled(self) -> Settled:
        return self._times.settled

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """`--start` and `--end` in ticks of `clock`."""
        start, end = (None if at is None else math.ceil(at / self.clock.tick) for at in self._moments or (None, None))
        return start, end

    @property
    def span(self) -> tuple[int, int] | None:
        """The log's first and last time so far, in ticks of `clock`: see `SortedEvents.span`."""
        return self.account.span(self.clock, self.bounds)

    @property
    def account(self) -> Account:
        parts = self._parts
        names = [source.name for source in parts.sources]
        remarks = list(self._notes)
        return Account(
            self.options, names, parts.schemas, parts.extents, self.counts, self.settled, remarks, self._extremes
        )

    @property
    def origin(self) -> Origin:
        return replace(self.account.origin, places=self._places or RowPlaces())

    @property
    def ties(self) -> Ties:
        """The rule that the user gave, or else that of the formats so far.

        Later sources may turn "row-order" into "unordered", never the reverse: `account.order` has the last word.
        """
        return self.options.ties or ("row-order" if self._parts.schemas and self._parts.is_ordered else "unordered")

    def __iter__(self) -> Iterator[EventBatch]:
        held: list[Part] = []
        for part in self._parts:
            if held and part.times is not None:
                held.append(part)
                with _naming_the_row(part):
                    decided = self._times.decides(part.times, part.table.comma_likely)
                while decided and held:
                    yield from self._events_of(held.pop(0))
                continue
            try:
                yield from self._events_of(part)
            except EpimineError as error:
                if not isinstance(cause := error.__cause__, ColumnError):
                    raise
                is_undecided = isinstance(cause, UndecidedError)
                if is_undecided and self._look_ahead:
                    held.append(part)
                elif is_undecided and self._reread is not None and self._any_row_decides():
                    yield from self._events_of(part)
                else:
                    if cause.place:  # as for any bad row, those before it still go out
                        yield from self._events_of(part.before(cause.place))
                    raise
        for part in held:
            yield from self._events_of(part)
        self._finish()

    def _any_row_decides(self) -> bool:
        for part in Reader(self._reread, self.options, batch_bytes=self._batch_bytes)._parts:
            with _naming_the_row(part):
                if part.times is not None and self._times.decides(part.times, part.table.comma_likely):
                    return True
        return False

    def _events_of(self, part: Part) -> Iterator[EventBatch]:
        part, ticks = self._with_ticks(part)
        frame, rows = part.piece.frame, part.piece.rows + part.rows_before
        file = self._files.get(part.source)
        names = names_of(
            frame, part.table, part.choice, self.options, self._templates, part.bins, file, self._for_builder
        )
        keep = np.ones(frame.height, bool) if ticks is None else ticks.flaws == 0
        if ticks is not None and ticks.end_flaws is not None:
            keep &= ticks.end_flaws == 0
        if names.broken is not None:
            keep &= ~names.broken
        stop = None
        if part.piece.faults or not keep.all():
            stop = self._report(part, names, ticks, np.flatnonzero(~keep))
        if stop is not None:  # the rows before it still go out, so that a checkpoint can hold them
            keep &= part.piece.rows < stop.row
        times, ends = (
            (rows.copy() if self._times_are_rows else None, None) if ticks is None else (ticks.times, ticks.ends)
        )
        if (is_off := part.is_off) is not None:
            ends = np.where(is_off, IS_END, UNENDED)
        latest, outside_before = None, self.counts.outside
        if ticks is not None and not self.clock.blank:
            latest = self._note_times(part, ticks, keep)
            self._keep_within_bounds(ticks.times, keep, is_off)
        if self._places is not None and len(rows):
            self._places.add(part.source, rows, part.lines)
        kept = {name: column_text(frame, part.choice.found.get(name)) for name in self._keep_columns}
        columns = pl.DataFrame(kept) if kept else None
        batch = EventBatch(
            times, names.types, names.groups, rows, self.clock, columns, self.ties, part.source, ends=ends
        )
        batch = batch if keep.all() else batch.take(keep)
        self.counts.events += len(batch.rows)
        if batch.groups is not None and batch.groups.dtype == pl.String:  # compact names are never empty
            self.counts.ungrouped += int((batch.groups == "").sum())
        has_lost_rows = bool(part.dropped) or self.counts.outside > outside_before
        left_out = self._left_out(part, batch, latest) if has_lost_rows else None
        if self._on_left_out and left_out:
            self._on_left_out(left_out._replace(reached=None))
        if len(batch.rows):
            yield batch if self._need_time else replace(batch, clock=Clock())
        if self._on_left_out and left_out and left_out.reached is not None:
            self._on_left_out(left_out)
        if stop is not None:
            raise BadRowError(
                f"{part.message(stop)} --skip-bad-rows leaves such rows out.", part.source, stop.line or stop.row
            )

    def _with_ticks(self, part: Part) -> tuple[Part, Ticks | None]:
        """In a live log that is under way, a few times that contradict the others are only bad rows."""
        for strays_allowed in range(_STRAYS_IN_A_PIECE if self._on_bad_row else 0, -1, -1):
            if part.times is None:
                break
            with _naming_the_row(part):
                try:
                    return part, self._times.read(
                        part.times, part.table.comma_likely, part.rows_before, self._until(part)
                    )
                except ColumnError as error:
                    if not strays_allowed or not self.counts.events + error.place:
                        raise
                    part = part.without(error.place, error.describe(part.times))
        return part, None

    def _until(self, part: Part) -> pl.Series | None:
        return None if self.options.until is None else part.piece.frame[part.choice.found[self.options.until]]

    def _note_times(self, part: Part, ticks: Ticks, is_good: NDArray[np.bool_]) -> Fraction | None:
        """Returns the latest time of the piece's rows, kept or not."""
        times, tick = ticks.times if is_good.all() else ticks.times[is_good], self.clock.tick
        part.extent.add(times, tick)
        of_rows, *of_ends = [self._times.span_of(values, part.table.comma_likely) for values in part.dropped] or [[]]
        if len(times):
            of_rows += [int(times.min()) * tick, int(times.max()) * tick]
            if ticks.ends is not None:
                of_ends.append([int(ticks.ends.max(where=is_good & (ticks.ends != UNENDED), initial=times[0])) * tick])
        self._extremes = extremes_of([*self._extremes, *of_rows, *chain(*of_ends)])
        return max(of_rows, default=None)

    def _left_out(self, part: Part, batch: EventBatch, latest: Fraction | None) -> LeftOut | None:
        if self._on_left_out is None or latest is None or (span := self.span) is None:
            return None
        reached = min(math.floor(latest / self.clock.tick), span[1])
        is_later = reached >= span[0] and (not len(batch) or batch.times is None or reached > batch.times.max())
        last_row, last = part.rows_before + part.piece.last_row, self.account.last_tick(self.clock)
        return LeftOut(self.clock, self.ties, last_row, span[0], last, reached if is_later else None)

    def _keep_within_bounds(
        self, ticks: NDArray[np.int64], keep: NDArray[np.bool_], is_off: NDArray[np.bool_] | None
    ) -> None:
        """An OFF row after them is kept, since it may end an event that is within them."""
        if self._moments is None:
            given = (self.options.start, "--start"), (self.options.end, "--end")
            first, last = (None if time is None else self._times.moment(time, option) for time, option in given)
            self._moments = first, last
            if first is not None and last is not None and first >= last:
                raise EpimineError(f"--start {self.options.start} is not before --end {self.options.end}.")
        start, end = self.bounds
        is_within = np.ones(len(ticks), bool)
        if start is not None:
            is_within &= ticks >= start
        if end is not None:
            is_within &= (ticks < end) | (False if is_off is None else is_off)
        good = np.count_nonzero(keep)
        keep &= is_within
        self.counts.outside += int(good - np.count_nonzero(keep))

    def _report(
        self, part: Part, names: TypesAndGroups, ticks: Ticks | None, places: NDArray[np.int64]
    ) -> Fault | None:
        """Count the bad rows, or return the first if it must stop the reading."""
        until = self._until(part)

        def cause(place: int) -> str:
            if part.times is not None and ticks is not None and ticks.flaws[place]:
                text = self._times.cause(part.times[place : place + 1], ticks.flaws[place])
                option, role = "--time", part.choice.roles.time
            elif until is not None and ticks is not None and ticks.end_flaws is not None and ticks.end_flaws[place]:
                return self._times.cause(until[place : place + 1], ticks.end_flaws[place])
            else:
                text, option, role = names.cause(place), "--event", part.choice.roles.event
            if role and not {*role} & {*part.table.columns} and not self._parts.found & {*role}:
                return str(no_such_column("The row", option, role, part.table.columns, part.table.separator))
            return text

        every = self._on_bad_row is not None
        faults = [part.piece.fault_at(place, cause(place)) for place in places[: None if every else 1].tolist()]
        faults = sorted([*part.piece.faults[: None if every else 1], *faults], key=lambda fault: fault.row)
        if self._on_bad_row is not None:
            for fault in faults:
                self._on_bad_row(part.message(fault))
        elif not self.options.skip_bad_rows:
            return faults[0]
        self.counts.first_bad_row = self.counts.first_bad_row or part.message(faults[0])
        self.counts.bad_rows += len(places) + len(part.piece.faults)
        return None

    def _finish(self) -> None:
        self._extremes = extremes_of([*self._extremes, *self._times.span_of(pl.Series(dtype=pl.String), False)])
        self._times.finish(refuse=not self.is_live)
        counts = self.counts
        if counts.bad_rows and not self.is_live and not counts.events + counts.outside + counts.unmatched:
            raise EpimineError(f"No row can be read. The first: {counts.first_bad_row}")
        for text in (*self.settled.notes(self.options), *counts.notes(self.options)):
            self._on_note(text)

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes[text] = None
            self._on_note(text)


@contextmanager
def _naming_the_row(part: Part) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        assert part.times is not None
        fault = part.piece.fault_at(error.place, error.describe(part.times))
        raise BadRowError(part.message(fault), part.source, fault.line or fault.row) from error
