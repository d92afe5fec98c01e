"""CSV and its kin. Polars reads each block that is well formed; any other is read row by row, to name its faults."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.reading.columns import looks_like_data
from epimine.reading.formats.header import FIELDS_DIRECTIVE, SEPARATORS, Header, directive_names, ends_inside_quotes
from epimine.reading.table import Fault, Request, Table, TablePiece, numbered, text_frame
from epimine.reading.text import MAX_LINE, lines_of, shown
from epimine.runtime.messages import counted

MAX_FIELD_LINES = 10_000


def open_delimited(blocks: Iterator[str], header: Header, request: Request) -> Table:
    first = next(blocks).split("\n", header.lines)[-1]
    if header.skipped:
        below = "first row" if request.options.header else "header"
        request.note(f"Skipped {counted(header.skipped, 'line')} above the {below} of {request.name}.")

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        parser = _Parser(header, wanted, request)
        read = parser.pieces_between_directives if header.has_directives else parser.pieces
        return read(chain([first], blocks))

    return Table(
        f"a table with {SEPARATORS.get(header.separator, shown(header.separator))} between its fields",
        header.names,
        pieces,
        header.roles,
        comma_likely=header.separator == ";",
        separator=header.separator,
    )


class _Parser:
    def __init__(self, header: Header, wanted: list[str], request: Request) -> None:
        self._request, self._separator, self._wanted = request, header.separator, wanted
        self._name_columns(header.names)
        self._rows, self._lines = 0, header.lines  # read so far
        self._unfinished = ""  # the lines of a row whose quote is still open
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

    def _name_columns(self, names: list[str]) -> None:
        self._names = names
        self._places = {name: names.index(name) for name in self._wanted}
        # Some programs end only the header, or only the rows, with a separator.
        self._least_fields = max(place for place, name in enumerate(["-", *names]) if name)

    def pieces_between_directives(self, blocks: Iterator[str]) -> Iterator[TablePiece]:
        """A row is one line, and one that begins with # is none. IIS may name other columns when it restarts."""
        for block in blocks:
            first, *later = FIELDS_DIRECTIVE.split(block) if "#" in block else [block]
            yield from self._pieces_without_directives(first)
            for directive, text in zip(later[::2], later[1::2], strict=True):
                names = directive_names(directive, self._separator)
                if missing := [name for name in self._wanted if name not in names]:
                    where = f"{self._request.name}, line {self._lines + 1:,}"
                    raise EpimineError(
                        f"{where}: The new list of fields lacks {shown(missing[0])}. Split the file there."
                    )
                self._name_columns(names)
                yield from self._pieces_without_directives(text)

    def _pieces_without_directives(self, text: str) -> Iterator[TablePiece]:
        if "#" in text:
            text = re.sub(r"\n#.*", "\n", "\n" + text)[1:]  # the lines stay, empty, and so keep their numbers
        if self._separator == " ":  # CloudFront has spaces between the names and tabs between the values
            text = text.replace("\t", " ")
        rows = text.lstrip("\n")
        self._lines += len(text) - len(rows)
        return self.pieces(iter([rows]))

    def pieces(self, blocks: Iterator[str]) -> Iterator[TablePiece]:
        for block in blocks:
            block, self._unfinished = self._unfinished + block, ""
            end = _end_outside_quotes(block)
            if end and (piece := self._in_bulk(block[:end])):
                yield piece
                block = block[end:]
            if block:
                yield self._row_by_row(block, at_end=False)
        if self._unfinished:
            block, self._unfinished = self._unfinished, ""
            yield self._row_by_row(block, at_end=True)

    def _in_bulk(self, block: str) -> TablePiece | None:
        """The rows of a block in which each has all its fields, and whose quoting is regular."""
        separator, quoted = self._separator, '"' in block
        width = len(self._names) if quoted else block[: block.find("\n", 2)].count(separator) + 1
        if width < self._least_fields or _has_padding(block, separator, quoted):
            return None
        try:
            schema = dict.fromkeys(map(str, range(width)), pl.String)
            frame = pl.read_csv(
                block.encode(),
                has_header=False,
                separator=separator,
                schema=schema,
                quote_char='"' if quoted else None,
                missing_columns="insert",
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if any(extra.count() for extra in frame.get_columns()[len(self._names) :]):
            return None
        if frame[:, -1].has_nulls():  # which is also how Polars fills a short row
            inside = int(_in_each_row(frame, separator).sum())
            blank = 0 if quoted or not frame[:, 0].has_nulls() else int((lines_of(block) == "").sum())
            if block.count(separator) != inside + (width - 1) * (frame.height - blank):
                return None
        lines = numbered(self._lines + 1, frame.height)
        if quoted and block.count("\n") != frame.height:
            breaks = _in_each_row(frame, "\n")
            lines += (breaks.cum_sum() - breaks).to_numpy()
            if self._any_joins_rows(block, frame, breaks, lines - self._lines - 1):
                return None
            self._lines += int(breaks.sum())
        self._lines += frame.height
        first = frame[:, 0]
        if first.has_nulls() or (first == self._names[0]).any() or (first < "!").any():
            fields = [pl.nth(place).fill_null("").str.strip_chars() for place in range(width)]
            empty = pl.all_horizontal(field == "" for field in fields)
            header = pl.all_horizontal(field == name for field, name in zip(fields, self._names, strict=False))
            data = frame.select(~(empty | header) if width > 1 else ~empty).to_series()
            frame, lines = frame.filter(data), lines[data.to_numpy()]
        self._rows += frame.height
        frame = pl.DataFrame({name: frame[:, place] for name, place in self._places.items()})
        return TablePiece(frame, numbered(self._rows - frame.height + 1, frame.height), self._rows, lines=lines)

    def _any_joins_rows(self, block: str, frame: pl.DataFrame, breaks: pl.Series, starts: NDArray[np.int64]) -> bool:
        suspects = ((breaks > 0) & (_in_each_row(frame, self._separator) >= len(self._names) - 1)).arg_true()
        lines = block.split("\n") if len(suspects) else []
        return any(self._joins_rows(lines[starts[row] : starts[row] + breaks[row] + 1]) for row in suspects)

    def _joins_rows(self, lines: list[str]) -> bool:
        """Whether the lines of a quoted value are each a whole row, which two stray quotes have joined."""
        rows = [line.split(self._separator) for line in lines if line.strip()]
        if len(self._names) < 2 or len(rows) < 2 or any(len(row) != len(self._names) for row in rows):
            return False
        # Prose has commas but no tabs, so other separators need more: a column of numbers or dates.
        columns = zip(*rows, strict=True)
        return self._separator == "\t" or any(all(looks_like_data([field]) for field in column) for column in columns)

    def _row_by_row(self, block: str, at_end: bool) -> TablePiece:
        records, rows, lines, faults = [], [], [], []
        width = len(self._names)
        for line, text, fields in self._records(block, at_end):
            if fields is not None:
                if not "".join(fields).strip() or text.strip() == "```":  # which ends a table pasted from Markdown
                    continue
                if width > 1 and fields[0].strip() == self._names[0] and [*map(str.strip, fields)] == self._names:
                    continue  # the header again, where files were joined
            self._rows += 1
            if fields is None:
                faults.append(Fault(self._rows, f"A quote is not closed, or not doubled, in {shown(text)}.", line))
            elif len(fields) < self._least_fields or (len(fields) > width and "".join(fields[width:]).strip()):
                mend = "Put quotes round a value that holds the separator. " if len(fields) > width else ""
                cause = f"The header has {width} fields, but there are {len(fields)} in {shown(text)}. {mend}"
                faults.append(Fault(self._rows, cause.strip(), line))
            else:
                records.append(fields)
                rows.append(self._rows)
                lines.append(line)
        frame = text_frame({name: [fields[place] for fields in records] for name, place in self._places.items()})
        return TablePiece(frame, np.array(rows, np.int64), self._rows, faults, np.array(lines, np.int64))

    def _records(self, block: str, at_end: bool) -> Iterator[tuple[int, str, list[str] | None]]:
        """Each row's line number, first line and fields, which are None where its quotes make no sense."""
        lines = block[:-1].split("\n")
        done = 0
        while done < len(lines):
            start = done
            reader = self._reader(lines[place] + "\n" for place in range(start, len(lines)))
            try:
                for fields in reader:
                    end = start + reader.line_num
                    if end > done + 1 and self._joins_rows(lines[done:end]):
                        raise csv.Error("a stray quote")
                    if end == done + 1 and len(fields) < len(self._names):
                        fields = self._between_tabs(lines[done]) or fields
                    yield self._lines + done + 1, lines[done], fields
                    done = end
            except csv.Error as error:
                waiting = ends_inside_quotes(error) and len(lines) - done < MAX_FIELD_LINES
                if waiting and self._request.is_live:
                    waiting = not any(map(self._is_whole_row, lines[done + 1 :]))
                if waiting and not at_end:
                    self._unfinished = "\n".join(lines[done:]) + "\n"
                    break
                yield self._lines + done + 1, lines[done], self._loosely(lines[done])
                done += 1
        self._lines += done

    def _is_whole_row(self, line: str) -> bool:
        """Such a line after an open quote is more likely the next row than more of the field."""
        return len(self._loosely(line) or ()) == len(self._names)

    def _loosely(self, line: str) -> list[str] | None:
        """The fields of a line with spaces after a closing quote, or from a writer that does not know of quoting."""
        separator = re.escape(self._separator)
        try:
            return next(self._reader(iter([re.sub(rf'" +(?={separator}|$)', '"', line)])))
        except csv.Error:
            fields = line.split(self._separator)
            return self._between_tabs(line) if any(field.count('"') % 2 for field in fields) else fields

    def _between_tabs(self, line: str) -> list[str] | None:
        """The fields of a line whose tabs alone make it a whole row. Most writers of tabs never quote."""
        fields = line.split("\t")
        return fields if self._separator == "\t" and len(fields) == len(self._names) else None

    def _reader(self, lines: Iterator[str]) -> "csv.Reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)


def _in_each_row(frame: pl.DataFrame, text: str) -> pl.Series:
    return frame.select(pl.sum_horizontal(pl.all().str.count_matches(text, literal=True))).to_series()


def _has_padding(block: str, separator: str, quoted: bool) -> bool:
    """Whether spaces would mislead Polars, which makes a field of each in a run, and keeps a quote that follows one."""
    if separator == " ":
        return pl.Series([block]).str.contains("(?m)^ |  ").item()
    return quoted and pl.Series([block]).str.contains(rf'(?:^|[\n\x{ord(separator):02x}]) +"').item()


def _end_outside_quotes(block: str) -> int:
    """The last of the final line ends that has an even number of quotes before it, or 0."""
    end, quotes = len(block), block.count('"') if '"' in block else 0
    for _ in range(MAX_FIELD_LINES):
        if quotes % 2 == 0:
            return end
        start = block.rfind("\n", 0, end - 1) + 1
        end, quotes = start, quotes - block.count('"', start, end)
    return 0
