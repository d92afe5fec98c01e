"""What became of the rows that were read, and the notes that say so."""

from dataclasses import astuple, dataclass, replace

from epimine.log.options import ReadOptions
from epimine.reading.columns import Condition, parse_condition
from epimine.reading.text import shown
from epimine.runtime.messages import counted


@dataclass
class RowCounts:
    """Of one reader. Those of readers that shared an input add up to those of a single one."""

    rows: int = 0  # data rows seen, kept or not
    events: int = 0
    unmatched: int = 0  # left out by --where
    outside: int = 0  # left out by --start or --end
    ungrouped: int = 0
    bad_rows: int = 0
    first_bad_row: str = ""
    seen: tuple[Condition, ...] = ()  # the conditions of --where whose value some row has

    def __add__(self, later: "RowCounts") -> "RowCounts":
        sums = (mine + theirs for mine, theirs in zip(astuple(self), astuple(later), strict=True))
        return replace(RowCounts(*sums), first_bad_row=self.first_bad_row or later.first_bad_row)

    @property
    def bad_rows_note(self) -> str:
        return f"Left out {counted(self.bad_rows, 'bad row')}. The first: {self.first_bad_row}"

    def notes(self, options: ReadOptions) -> list[str]:
        """Of the good rows that were left out or have no group."""
        conditions = [parse_condition(text, "--where") for text in options.where or ()]
        notes = [
            f"No row has {shown(condition.value)} in the column {shown(condition.column)}, which --where names."
            for condition in conditions
            if self.rows and condition not in self.seen
        ]
        if self.unmatched:
            listed = ", ".join(map(shown, options.where or ()))
            notes.append(f"--where {listed} left out {counted(self.unmatched, 'row')}.")
        if self.outside:
            notes.append(f"Left out {counted(self.outside, 'row')} before --start or from --end on.")
        if self.ungrouped:
            notes.append(f"{self.ungrouped:,} rows name no group, and form one of their own.")
        return notes
