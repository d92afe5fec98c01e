"""The first half of reading: each source is opened, its columns are chosen, and `--where` selects its rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.eventlog import SourceSchema
from epimine.log.options import ReadOptions, Ties
from epimine.reading.account import RowCounts
from epimine.reading.columns import ChosenColumns, choose, likely_group, no_such_column
from epimine.reading.conditions import Bins, StateOption, matching, parse_condition
from epimine.reading.formats.detect import open_table
from epimine.reading.order import Extent
from epimine.reading.sources import Source, list_sources
from epimine.reading.table import Fault, Request, Roles, Table, TablePiece
from epimine.reading.text import UNDECODED, as_text, shown
from epimine.reading.times.joining import joined_time
from epimine.reading.times.reader import TimeReader
from epimine.runtime.threads import one_ahead

_TOTAL = r"(?i)^(?:(?:grand |sub-?)?totals?|sum):?$"
_UNIT = r"(?i)^(?:-*|\[\D*\]|\(\D*\)|[mun]?s|sec|min|h|utc|text|(?:yyyy|dd|mm|hh)[-/.:][-/.: ymdhs]+)$"
# Columns that are added to a piece, so that they stay aligned with its rows. No header can hold these names.
_IS_OFF, _BIN = f"{UNDECODED}is off", f"{UNDECODED}bin"


@dataclass(frozen=True)
class Part:
    """A piece, with what is needed to read it and to name its rows."""

    piece: TablePiece
    source: str
    table: Table
    choice: ChosenColumns
    extent: Extent
    times: pl.Series | None
    dropped: Sequence[pl.Series] = ()  # the times, and any ends, of the rows that --where left out

    @property
    def is_off(self) -> NDArray[np.bool_] | None:
        """Under --state, which rows end events."""
        return self.piece.frame[_IS_OFF].to_numpy() if _IS_OFF in self.piece.frame else None

    @property
    def bins(self) -> list[pl.Series]:
        return [column for column in self.piece.frame if column.name.startswith(_BIN)]

    @property
    def lines(self) -> NDArray[np.int64] | None:
        return self.piece.rows if self.table.rows_are_lines else self.piece.lines

    @property
    def rows_before(self) -> int:
        """Those of earlier sources."""
        return self.extent.rows_before

    def without(self, place: int, cause: str) -> "Part":
        keep = np.arange(self.piece.frame.height) != place
        piece = self.piece.filter(keep, [self.piece.fault_at(place, cause)])
        return replace(self, piece=piece, times=None if self.times is None else self.times.filter(keep))

    def before(self, place: int) -> "Part":
        faults = [fault for fault in self.piece.faults if fault.row < self.piece.rows[place]]
        piece = replace(self.piece, faults=faults).filter(np.arange(self.piece.frame.height) < place, [])
        return replace(self, piece=piece, times=None if self.times is None else self.times[:place])

    def message(self, fault: Fault) -> str:
        line = f" (line {fault.line:,})" if fault.line not in (None, fault.row) else ""
        return f"{self.source}, row {fault.row:,}{line}: {fault.cause}"


class Parts:
    """Iterate over it, once, for the parts of all sources in their order.

    `times` is None if no times are wanted. It is shown the first rows before `--where` can drop them.
    With `read_ahead`, a thread parses the next piece of a file while the caller works on this one.
    """

    def __init__(
        self,
        source: Any,
        options: ReadOptions,
        times: TimeReader | None,
        counts: RowCounts,
        note: Callable[[str], None],
        *,
        batch_bytes: int,
        keep_columns: Sequence[str] = (),
        may_lack: Sequence[str] = (),
        is_live: bool = False,
        read_ahead: bool = False,
    ) -> None:
        self._options, self._times, self._counts, self._note = options, times, counts, note
        self._need_time, self._batch_bytes, self._keep_columns = times is not None, batch_bytes, keep_columns
        self._may_lack, self._is_live, self._read_ahead = may_lack, is_live, read_ahead
        self._conditions = [parse_condition(text, "--where") for text in options.where or ()]
        self._state = None if options.state is None else StateOption.parse(options.state)
        self._bins = [Bins.parse(text) for text in options.bins or ()]
        # The columns that say when events end, which every source must have.
        ending = {"--until": options.until, "--state": self._state and self._state.column}
        self._ending = {option: name for option, name in ending.items() if name is not None}
        self.sources = list_sources(source)
        self.schemas: list[SourceSchema] = []
        self.extents: list[Extent] = []
        self.is_ordered = True  # whether the format of every source so far orders the events of a tick
        self.found: set[str] = set()  # the user's column names that some source has
        self.lacking: list[str] = []  # those of `may_lack` that the latest source cannot have

    def __iter__(self) -> Iterator[Part]:
        taken = [*self._ending.values(), *(bins.column for bins in self._bins)]
        others = [*(condition.column for condition in self._conditions), *self._keep_columns, *taken]
        for source in self.sources:
            several = len(self.sources) > 1 and not self._options.by_file
            request = Request(
                source.name,
                self._options,
                self._need_time,
                self._batch_bytes,
                several,
                self._note,
                self._is_live,
            )
            table = open_table(source, request)
            if table is None:
                self._note(f"{source.name} is empty.")
                continue
            choice = choose(table, request, others, taken)
            for option, name in self._ending.items():
                if name not in choice.found:
                    raise no_such_column(source.name, option, [name], table.columns, table.separator)
            self._admit(source.name, table, choice)
            self.lacking = [name for name in dict.fromkeys(self._may_lack) if name not in choice.found]
            awaited = {name: column for name, column in choice.found.items() if column not in table.columns}
            self.found |= choice.found.keys() - awaited.keys()
            if source is self.sources[-1]:
                self._check_names(self.found | awaited.keys())
            extent = self._begin_extent(source, table)
            pieces = table.pieces(choice.wanted)
            # Not a pipe, on which a thread could wait for ever.
            if self._read_ahead and extent.is_file and pl.thread_pool_size() > 1:
                pieces = one_ahead(pieces)
            for piece in pieces:
                self._counts.rows = extent.rows_before + piece.last_row
                self.found |= {name for name, column in awaited.items() if piece.frame[column].count()}
                if self._need_time and not table.roles.time:
                    piece = _without_summaries(piece, choice.roles, request)
                if self._times is not None:
                    _glance(self._times, piece, choice)
                piece, dropped = self._matching(self._with_state(piece, choice), choice)
                piece = self._with_bins(piece, choice)
                times = joined_time(piece.frame, choice.roles.time) if self._need_time else None
                yield Part(piece, source.name, table, choice, extent, times, dropped)
        if self._counts.rows:
            self._check_names(self.found)

    def _with_state(self, piece: TablePiece, choice: ChosenColumns) -> TablePiece:
        if self._state is None:
            return piece
        piece, is_off = self._state.off_rows(piece, choice.found[self._state.column])
        return replace(piece, frame=piece.frame.with_columns(pl.Series(_IS_OFF, is_off)))

    def _matching(self, piece: TablePiece, choice: ChosenColumns) -> tuple[TablePiece, list[pl.Series]]:
        """The rows that `--where` keeps, and the times of the others. An OFF row ends its event whatever it holds."""
        if not self._conditions:
            return piece, []
        frame = piece.frame
        is_off = frame[_IS_OFF].to_numpy() if self._state else np.zeros(frame.height, bool)
        is_kept, faults, seen = matching(piece, self._conditions, choice.found, self._options.decimal_mark, is_off)
        self._counts.seen = tuple(dict.fromkeys([*self._counts.seen, *seen]))
        self._counts.unmatched += frame.height - int(is_kept.sum()) - len(faults)
        dropped = []
        if self._need_time and not is_kept.all():
            dropped.append(joined_time(frame[list(choice.roles.time)].filter(~is_kept), choice.roles.time))
            if self._options.until is not None:
                dropped.append(frame[choice.found[self._options.until]].filter(~is_kept))
        return piece.filter(is_kept, faults), dropped

    def _with_bins(self, piece: TablePiece, choice: ChosenColumns) -> TablePiece:
        for place, bins in enumerate(self._bins):
            labels, faults = bins.labels(piece, choice.found.get(bins.column), self._options.decimal_mark)
            piece = replace(piece, frame=piece.frame.with_columns(labels.alias(f"{_BIN} {place}")))
            if faults:
                piece = piece.filter(labels.is_not_null().to_numpy(), faults)
        return piece

    def _admit(self, name: str, table: Table, choice: ChosenColumns) -> None:
        time, event, by = map(tuple, choice.roles)
        schema = SourceSchema(name, table.form, tuple(table.columns), time, event, by, table.separator)
        if self.schemas and bool(schema.by) != bool(self.schemas[0].by):
            raise EpimineError(f"Only one of {self.schemas[0].source} and {name} has groups. Read them apart.")
        self.schemas.append(schema)
        if choice.guessed:
            self._note(f"Chose {' '.join(choice.guessed)} from the header.")
        if not table.roles.event and not self._options.by_file and (group := likely_group(table.columns, choice.roles)):
            self._note(
                f"The rows of every {shown(group)} form one sequence. To keep them apart, add --by {shown(group)}."
            )

    def _begin_extent(self, source: Source, table: Table) -> Extent:
        ties: Ties | None = None
        if table.ordered:
            ties = "row-order"
        elif table.roles.time:  # the format itself says which events share a time, as SPMF does
            ties = "unordered"
        is_raw = table.ordered and table.message is not None
        self.extents.append(Extent(source.name, self._counts.rows, ties, is_raw, os.path.isfile(source.path or "")))
        self.is_ordered &= table.ordered
        return self.extents[-1]

    def _check_names(self, found: set[str]) -> None:
        """A file may lack a column that another has, but one that none has is a slip."""
        options = self._options
        named = {
            "--time": options.time if self._need_time else None,
            "--event": options.event,
            "--by": options.by,
            "--where": [condition.column for condition in self._conditions],
            "--bins": [bins.column for bins in self._bins],
            **{option: [name] for option, name in self._ending.items()},
            "the values to keep": self._keep_columns,
        }
        for option, names in named.items():
            for name in (name for name in names or () if name not in found and name not in self._may_lack):
                columns = list(dict.fromkeys(column for schema in self.schemas for column in schema.columns))
                source = self.sources[0].name if len(self.sources) == 1 else "The input"
                raise no_such_column(source, option, [name], columns, self.schemas[0].separator)


def _glance(times: TimeReader, piece: TablePiece, choice: ChosenColumns) -> None:
    if times.clock.blank:
        times.glance(joined_time(piece.frame, choice.roles.time))
    if choice.unless_dates and not times.clock.blank and not times.clock.dated:
        raise EpimineError(choice.unless_dates)


def _without_summaries(piece: TablePiece, roles: Roles, request: Request) -> TablePiece:
    """The rows of totals and of units that people add to a table have no time, and are no events."""
    times = piece.frame[roles.time[0]]
    if times.dtype != pl.String:
        return piece
    # A comparison is far quicker than a pattern, and rules out every time that begins with a digit.
    if not times.has_nulls() and "0" <= str(times.min()) <= str(times.max()) < ":":
        return piece
    places = ((times < "0") | (times >= ":")).fill_null(True).arg_true()
    time, kind = (as_text(piece.frame[role[0]].gather(places)).fill_null("").str.strip_chars() for role in roles[:2])
    is_total = time.str.contains(_TOTAL) | ((time == "") & kind.str.contains(_TOTAL))
    is_first = pl.Series(piece.rows[places.to_numpy()] == 1)
    is_units = is_first & time.str.contains(_UNIT) & kind.str.contains(_UNIT)
    keep = np.ones(piece.frame.height, bool)
    for found, what in ((is_total, "the totals"), (is_units, "the units below the header")):
        if found.any():
            request.note(f"Left out {what} of {request.name}.")
            keep[places.filter(found).to_numpy()] = False
    return piece if keep.all() else piece.filter(keep, ())
