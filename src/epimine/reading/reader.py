"""The one pipeline from sources to batches of events, which `read` collects and `batches` hands on."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError, whole_number
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.eventlog import Layout, Origin
from epimine.log.options import ReadOptions
from epimine.reading.columns import Choice, choose, likely_group, no_such_column, parse_condition
from epimine.reading.events import Names, column_text, joined_time, matching, names_of
from epimine.reading.formats.detect import open_table
from epimine.reading.sources import list_sources
from epimine.reading.table import Fault, Piece, Request, Table
from epimine.reading.templates import check_mask
from epimine.reading.text import shown
from epimine.reading.times.reader import ColumnError, TimeReader, UndecidedError
from epimine.runtime.messages import counted
from epimine.runtime.threads import one_ahead

BATCH_BYTES = 8 << 20
_STRAYS_IN_A_PIECE = 100


@dataclass(frozen=True)
class _Part:
    """A piece, with what is needed to read it and to name its rows."""

    piece: Piece
    source: str
    table: Table
    choice: Choice
    rows_before: int  # in earlier sources
    times: pl.Series | None

    def without(self, place: int, cause: str) -> "_Part":
        keep = np.arange(self.piece.frame.height) != place
        piece = self.piece.filter(keep, [self.piece.fault_at(place, cause)])
        return replace(self, piece=piece, times=None if self.times is None else self.times.filter(keep))

    def message(self, fault: Fault) -> str:
        line = f" (line {fault.line:,})" if fault.line not in (None, fault.row) else ""
        return f"{self.source}, row {fault.row:,}{line}: {fault.cause}"


class Reader:
    """Iterate over it, once, for the batches of a log. Afterwards `clock`, `bounds` and `origin` describe the whole.

    With `look_ahead`, rows whose times have several readings are held in memory until a later row decides. With
    `reread`, for sources that can be read twice, that row is found by a pass of its own and nothing is held.
    `on_note` hears each note as it arises. The other arguments are those of `batches`.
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
        look_ahead: bool = False,
        reread: bool = False,
        on_note: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._options, self._batch_bytes = options, whole_number(batch_bytes, "batch_bytes")
        self._on_bad_row, self._on_note, self._look_ahead = on_bad_row, on_note, look_ahead
        self._need_time = need_time or options.start is not None or options.end is not None
        self._keep_columns, self._reread = keep_columns, source if reread else None
        self._conditions = [parse_condition(text, "--where") for text in options.where or ()]
        for mask in options.mask or ():
            check_mask(mask)
        self._times = TimeReader(options, self._note)
        self._sources = list_sources(source)
        self._notes: dict[str, None] = {}
        self._layouts: list[Layout] = []
        self._found: set[str] = set()  # the user's column names that some source has
        self._moments: tuple[Fraction | None, Fraction | None] | None = None
        self._rows = self._events = self._unmatched = self._outside = self._ungrouped = 0
        self.bad_rows, self._first_bad_row = 0, ""

    @property
    def clock(self) -> Clock:
        return self._times.clock

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """`--start` and `--end` in ticks of `clock`."""
        start, end = (None if at is None else math.ceil(at / self.clock.tick) for at in self._moments or (None, None))
        return start, end

    @property
    def origin(self) -> Origin:
        names = tuple(source.name for source in self._sources)
        return Origin(names, self._rows, tuple(self._notes), layouts=tuple(self._layouts), options=self._options)

    @property
    def bad_rows_note(self) -> str:
        return f"Left out {counted(self.bad_rows, 'bad row')}. The first: {self._first_bad_row}"

    def __iter__(self) -> Iterator[EventBatch]:
        held: list[_Part] = []
        for part in self._parts():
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
                if not isinstance(error.__cause__, UndecidedError):
                    raise
                if self._look_ahead:
                    held.append(part)
                elif self._reread is not None and self._any_row_decides():
                    yield from self._events_of(part)
                else:
                    raise
        for part in held:
            yield from self._events_of(part)
        self._finish()

    def _any_row_decides(self) -> bool:
        for part in Reader(self._reread, self._options, batch_bytes=self._batch_bytes)._parts():
            with _naming_the_row(part):
                if part.times is not None and self._times.decides(part.times, part.table.comma_likely):
                    return True
        return False

    def _parts(self) -> Iterator[_Part]:
        others = [*(condition.column for condition in self._conditions), *self._keep_columns]
        for source in self._sources:
            several = len(self._sources) > 1
            request = Request(
                source.name,
                self._options,
                self._need_time,
                self._batch_bytes,
                several,
                self._note,
                self._on_bad_row is not None,
            )
            table = open_table(source, request)
            if table is None:
                self._note(f"{source.name} is empty.")
                continue
            choice = choose(table, request, others)
            self._admit(source.name, table, choice)
            awaited = {name: column for name, column in choice.found.items() if column not in table.columns}
            self._found |= choice.found.keys() - awaited.keys()
            if source is self._sources[-1]:
                self._check_names(self._found | awaited.keys())
            rows_before = self._rows
            pieces = table.pieces(choice.wanted)
            # Not a pipe, on which a thread could wait for ever.
            if self._look_ahead and os.path.isfile(source.path or "") and pl.thread_pool_size() > 1:
                pieces = one_ahead(pieces)
            for piece in pieces:
                self._rows = rows_before + piece.last_row
                self._found |= {name for name, column in awaited.items() if piece.frame[column].count()}
                if self._need_time and self.clock.blank:
                    self._times.glance(joined_time(piece.frame, choice.roles.time))
                kept = matching(piece, self._conditions, choice)
                self._unmatched += piece.frame.height - kept.frame.height - (len(kept.faults) - len(piece.faults))
                times = joined_time(kept.frame, choice.roles.time) if self._need_time else None
                yield _Part(kept, source.name, table, choice, rows_before, times)
        if self._rows:
            self._check_names(self._found)

    def _admit(self, name: str, table: Table, choice: Choice) -> None:
        layout = Layout(name, table.form, tuple(table.columns), *map(tuple, choice.roles))
        if self._layouts and bool(layout.by) != bool(self._layouts[0].by):
            raise EpimineError(f"Only one of {self._layouts[0].source} and {name} has groups. Read them apart.")
        self._layouts.append(layout)
        if choice.guessed:
            self._note(f"Chose {' '.join(choice.guessed)} from the header.")
        if not table.roles.event and (group := likely_group(table.columns, choice.roles)):
            self._note(
                f"The rows of every {shown(group)} form one sequence. To keep them apart, add --by {shown(group)}."
            )

    def _check_names(self, found: set[str]) -> None:
        """A file may lack a column that another has, but one that none has is a slip."""
        options = self._options
        named = {
            "--time": options.time if self._need_time else None,
            "--event": options.event,
            "--by": options.by,
            "--where": [condition.column for condition in self._conditions],
            "the values to keep": self._keep_columns,
        }
        for option, names in named.items():
            for name in (name for name in names or () if name not in found):
                columns = list(dict.fromkeys(column for layout in self._layouts for column in layout.columns))
                source = self._sources[0].name if len(self._sources) == 1 else "The input"
                raise no_such_column(source, option, [name], columns)

    def _events_of(self, part: _Part) -> Iterator[EventBatch]:
        part, ticks, flaws = self._with_ticks(part)
        frame = part.piece.frame
        names = names_of(frame, part.table, part.choice, self._options)
        keep = np.ones(frame.height, bool) if flaws is None else flaws == 0
        if names.broken is not None:
            keep &= ~names.broken
        if part.piece.faults or not keep.all():
            self._report(part, names, flaws, np.flatnonzero(~keep))
        if ticks is not None and not self.clock.blank:
            self._keep_within_bounds(ticks, keep)
        kept = {name: column_text(frame, part.choice.found.get(name)) for name in self._keep_columns}
        rows = part.piece.rows + part.rows_before
        batch = EventBatch(ticks, names.types, names.groups, rows, self.clock, pl.DataFrame(kept) if kept else None)
        batch = batch if keep.all() else batch.filter(keep)
        self._events += len(batch.rows)
        if batch.groups is not None:
            self._ungrouped += int((batch.groups == "").sum())
        if len(batch.rows):
            yield batch if self._need_time else replace(batch, clock=Clock())

    def _with_ticks(self, part: _Part) -> tuple[_Part, NDArray[np.int64] | None, NDArray[np.int8] | None]:
        """In a live log that is under way, a few times that contradict the others are only bad rows."""
        for strays_allowed in range(_STRAYS_IN_A_PIECE if self._on_bad_row else 0, -1, -1):
            if part.times is None:
                break
            with _naming_the_row(part):
                try:
                    return part, *self._times.read(part.times, part.table.comma_likely, source=part.rows_before)
                except ColumnError as error:
                    if not strays_allowed or not self._events + error.place:
                        raise
                    part = part.without(error.place, error.describe(part.times))
        return part, None, None

    def _keep_within_bounds(self, ticks: NDArray[np.int64], keep: NDArray[np.bool_]) -> None:
        if self._moments is None:
            given = (self._options.start, "--start"), (self._options.end, "--end")
            first, last = (None if time is None else self._times.moment(time, option) for time, option in given)
            self._moments = first, last
            if first is not None and last is not None and first >= last:
                raise EpimineError(f"--start {self._options.start} is not before --end {self._options.end}.")
        start, end = self.bounds
        good = np.count_nonzero(keep)
        if start is not None:
            keep &= ticks >= start
        if end is not None:
            keep &= ticks < end
        self._outside += int(good - np.count_nonzero(keep))

    def _report(self, part: _Part, names: Names, flaws: NDArray[np.int8] | None, places: NDArray[np.int64]) -> None:
        """Stop at the first bad row, or count them all."""

        def cause(place: int) -> str:
            if part.times is not None and flaws is not None and flaws[place]:
                text = self._times.cause(part.times[place : place + 1], flaws[place])
                option, role = "--time", part.choice.roles.time
            else:
                text, option, role = names.cause(place), "--event", part.choice.roles.event
            if not {*role} & {*part.table.columns} and not self._found & {*role}:
                return str(no_such_column("The row", option, role, part.table.columns))
            return text

        every = self._on_bad_row is not None
        faults = [part.piece.fault_at(place, cause(place)) for place in places[: None if every else 1].tolist()]
        faults = sorted([*part.piece.faults[: None if every else 1], *faults], key=lambda fault: fault.row)
        if self._on_bad_row is not None:
            for fault in faults:
                self._on_bad_row(part.message(fault))
        elif not self._options.skip_bad_rows:
            raise EpimineError(f"{part.message(faults[0])} --skip-bad-rows leaves such rows out.")
        self._first_bad_row = self._first_bad_row or part.message(faults[0])
        self.bad_rows += len(places) + len(part.piece.faults)

    def _finish(self) -> None:
        self._times.finish()
        if self.bad_rows and self._on_bad_row is None:
            if not self._events + self._outside + self._unmatched:
                raise EpimineError(f"No row can be read. The first: {self._first_bad_row}")
            self._notes[self.bad_rows_note] = None
        if self._unmatched:
            conditions = ", ".join(map(shown, self._options.where or ()))
            self._note(f"--where {conditions} left out {counted(self._unmatched, 'row')}.")
        if self._outside:
            self._note(f"Left out {counted(self._outside, 'row')} before --start or from --end on.")
        if self._ungrouped:
            self._note(f"{self._ungrouped:,} rows name no group, and form one of their own.")

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes[text] = None
            self._on_note(text)


@contextmanager
def _naming_the_row(part: _Part) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        assert part.times is not None
        raise EpimineError(part.message(part.piece.fault_at(error.place, error.describe(part.times)))) from error
