"""`--tokens dna`: FASTA and FASTQ, read as bytes. Each record is a group, and a base's time is its position, from 1."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.reading.formats import dna_kernels as kernels
from epimine.reading.formats.dna_kernels import BASES, BLANK, LETTERS, NAME_BYTES, RECORDS, Parsed
from epimine.reading.table import Namer, Request, Roles, Table, TablePiece, numbered
from epimine.reading.text import ENCODING_MEND, MAX_LINE, decode, lines_of, shown
from epimine.runtime.arrays import Longs

# Takes the names of the next records, each followed by a line feed, and gives the names of their groups.
Naming = Callable[[str], pl.Series]

_BARE_BASES = re.compile(rb"(?i)[ACGTURYSWKMBDHVN-]+[ \t]*(?:[\r\n]|\Z)")
_LONG_RECORD = 1 << 20
_FAULTS = {
    kernels.NO_NAME: "it does not begin with @",
    kernels.NO_QUALITIES: "it has no qualities",
    kernels.WRONG_QUALITIES: "it has not one quality for each base",
}


@dataclass(frozen=True)
class Bases:
    """Consecutive letters of one source, and the records that they lie in."""

    codes: NDArray[np.int8]  # places in `BASES`, or `BLANK`
    starts: Longs  # of each record in `codes`, from 0; none is empty
    groups: pl.Series  # one for each record
    offset: int  # the letters of the first record that came before these
    source: str

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def lengths(self) -> Longs:
        return np.diff(self.starts, append=len(self))

    def take(self, which: slice) -> "Bases":
        begin, end, _ = which.indices(len(self))
        if begin >= end:
            return Bases(self.codes[:0], self.starts[:0], self.groups[:0], 0, self.source)
        first, stop = int(np.searchsorted(self.starts, begin, "right")) - 1, int(np.searchsorted(self.starts, end))
        offset = begin - int(self.starts[first]) + (0 if first else self.offset)
        starts = np.maximum(self.starts[first:stop] - begin, 0)
        return Bases(self.codes[begin:end], starts, self.groups[first:stop], offset, self.source)


class DnaFile:
    """A source whose first bytes have told its `form`. Bases with no name before them are one record."""

    def __init__(self, chunks: Iterable[bytes], name: str, encoding: str) -> None:
        if not re.fullmatch("(?i)utf.?8(.?sig)?", encoding):
            chunks = (text.encode() for text in decode(chunks, encoding, name))
        chunks, head = iter(chunks), b""
        while codecs.BOM_UTF8.startswith(head) and (chunk := next(chunks, None)) is not None:
            head = (head + chunk).removeprefix(codecs.BOM_UTF8).lstrip()
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise EpimineError(f"{name} is not {encoding} text. {ENCODING_MEND}")
        if head and not head.startswith((b">", b";", b"@")) and not _BARE_BASES.match(head):
            raise EpimineError(
                f"{name} is neither FASTA nor FASTQ: it does not begin with > or @, nor with a line of bases. "
                "Plain text is read by --tokens chars."
            )
        self.form = "FASTQ" if head.startswith(b"@") else "FASTA"
        self._chunks, self._name = chain([head], chunks), name

    def bases(self, naming: Naming) -> Iterator[Bases]:
        """Of a FASTQ record, nothing is given until it is whole."""
        group, offset = naming("\n"), 0
        for parsed in self._parsed():
            letters, records, name_bytes = parsed.used.tolist()
            starts = np.append(0, parsed.starts[:records])
            groups = group
            if records:
                groups = pl.concat([group, naming(parsed.names[:name_bytes].tobytes().decode(errors="replace"))])
            has_letters = np.diff(starts, append=letters) > 0
            if letters:
                before = offset if has_letters[0] else 0
                yield Bases(parsed.codes[:letters], starts[has_letters], groups.filter(has_letters), before, self._name)
            group, offset = groups[-1:], letters - int(starts[-1]) + (0 if records else offset)

    def _parsed(self) -> Iterator[Parsed]:
        rest, at_line_start, records = b"", True, 0
        waiting: list[bytes] = []
        for chunk in chain(self._chunks, [None]):
            waiting.append(b"\n" if chunk is None else chunk)
            # An unfinished record is parsed again from its start, so a long one waits until it has doubled.
            if chunk is not None and len(rest) > max(_LONG_RECORD, sum(map(len, waiting))):
                continue
            text, waiting = b"".join([rest, *waiting] if rest else waiting), []
            parsed, array = Parsed.for_text(len(text)), np.frombuffer(text, np.uint8)
            if self.form == "FASTQ":
                stop, fault = kernels.parse_fastq(array, parsed)
            else:
                stop, fault = kernels.parse_fasta(array, at_line_start, parsed)
            if parsed.used[LETTERS] or parsed.used[NAME_BYTES]:
                yield parsed
            records += int(parsed.used[RECORDS])
            if fault:
                raise self._damage(fault, records, text[stop : stop + 4].decode(errors="replace")[0])
            rest, at_line_start = text[stop:], text[stop - 1] in b"\r\n" if stop else at_line_start
            if self.form == "FASTA" and len(rest) > MAX_LINE:
                raise EpimineError(f"{self._name} has a name longer than the limit of {MAX_LINE:,} characters.")
        if rest:
            raise EpimineError(
                f"{self._name} ends in the middle of FASTQ record {records + 1:,}. "
                "It is cut short, or still being written."
            )

    def _damage(self, fault: int, records: int, character: str) -> EpimineError:
        number = records + 1 if self.form == "FASTQ" else max(records, 1)
        cause = _FAULTS.get(fault, f"it has {shown(character)} among its bases")
        return EpimineError(f"{self._name}, record {number:,}: {cause}. The {self.form} file is damaged.")


def record_names(names: str, source: str, several: bool) -> pl.Series:
    """The names that a `Naming` is given, as users see them."""
    lines = lines_of(names)
    return (f"{source}:" + lines if several else lines).set(lines == "", source)


def open_dna(chunks: Iterable[bytes], request: Request) -> Table:
    file, unique = DnaFile(chunks, request.name, request.options.encoding), Namer()
    roles, letters = Roles(["position"], ["token"], ["record"]), pl.Series(list(BASES))

    def naming(names: str) -> pl.Series:
        return pl.Series(list(map(unique, record_names(names, request.name, request.several))))

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        rows = 0
        for block in file.bases(naming):
            for begin in range(0, len(block), request.batch_rows):
                bases = block.take(slice(begin, begin + request.batch_rows))
                places = np.flatnonzero(bases.codes != BLANK)
                records = np.repeat(np.arange(len(bases.starts)), bases.lengths)[places]
                positions = places + 1 - np.append(-bases.offset, bases.starts[1:])[records]
                columns = {"token": letters.gather(bases.codes[places]), "position": pl.Series(positions)}
                if "record" in wanted:
                    columns["record"] = bases.groups.gather(records)
                yield TablePiece(pl.DataFrame(columns), numbered(rows + 1, len(places)), rows + len(places))
                rows += len(places)

    return Table(f"{file.form}, by bases", list(chain(*roles)), pieces, roles, verbatim=True)
