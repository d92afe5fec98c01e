"""Kernels that turn the bytes of FASTA and FASTQ into codes of bases. Each returns where it stopped, and why."""

from string import ascii_letters
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Bytes, Longs, signed, unsigned
from epimine.runtime.jit import inline, kernel

BASES = "ACGT"
BLANK = -1  # the code of a letter that keeps its position and is no event
_SPACE, _LINE_END, _NO_LETTER = -2, -3, -4
NO_FAULT, BAD_LETTER, NO_NAME, NO_QUALITIES, WRONG_QUALITIES = range(5)
LETTERS, RECORDS, NAME_BYTES = range(3)  # what `Parsed.used` counts

_LF, _CR, _BLANK_SPACE, _FASTA_NAME, _COMMENT, _FASTQ_NAME, _QUALITIES = b"\n\r >;@+"


def _code_table() -> NDArray[np.int8]:
    table = np.full(256, _NO_LETTER, np.int8)
    kinds = {f"{ascii_letters}-.*?": BLANK, " \t": _SPACE, "\r\n": _LINE_END, "Uu": BASES.index("T")}
    for characters, code in (kinds | {base + base.lower(): code for code, base in enumerate(BASES)}).items():
        table[list(characters.encode())] = code
    return table


class Parsed(NamedTuple):
    codes: NDArray[np.int8]
    starts: Longs  # of the records that begin here, in `codes`
    names: Bytes  # the first word of each one's name, and a line feed
    used: Longs
    code_of_byte: NDArray[np.int8]

    @classmethod
    def for_text(cls, size: int) -> "Parsed":
        room = np.empty(size + 1, np.int8), np.empty(size // 2 + 1, np.int64), np.empty(size, np.uint8)
        return cls(*room, np.zeros(3, np.int64), _code_table())


@inline
def _line_end(text: Bytes, at: int) -> int:
    while at < len(text) and text[unsigned(at)] != _LF and text[unsigned(at)] != _CR:
        at += 1
    return at


@inline
def _begin_record(text: Bytes, at: int, end: int, parsed: Parsed) -> None:
    used = parsed.used
    parsed.starts[used[RECORDS]] = used[LETTERS]
    used[RECORDS] += 1
    while at < end and text[unsigned(at)] <= _BLANK_SPACE:
        at += 1
    size = used[NAME_BYTES]
    while at < end and text[unsigned(at)] > _BLANK_SPACE:
        parsed.names[unsigned(size)] = text[unsigned(at)]
        at, size = at + 1, size + 1
    parsed.names[size] = _LF
    used[NAME_BYTES] = size + 1


@inline
def _take_letters(text: Bytes, at: int, parsed: Parsed) -> int:
    """Up to the line's end, or to a byte that is no letter."""
    codes, code_of_byte, letters = parsed.codes, parsed.code_of_byte, parsed.used[LETTERS]
    while at < len(text):
        code = code_of_byte[text[unsigned(at)]]
        if code >= BLANK:
            codes[unsigned(letters)] = code
            letters += 1
        elif code != _SPACE:
            break
        at += 1
    parsed.used[LETTERS] = letters
    return at


@kernel
def parse_fasta(text: Bytes, at_line_start: bool, parsed: Parsed) -> tuple[int, int]:
    """Takes every letter, and stops before a name or a comment that has no end yet."""
    at = signed(0)
    while at < len(text):
        if at_line_start and (text[at] == _FASTA_NAME or text[at] == _COMMENT):
            end = _line_end(text, at)
            if end == len(text):
                return at, NO_FAULT
            if text[at] == _FASTA_NAME:
                _begin_record(text, at + 1, end, parsed)
        else:
            end = _take_letters(text, at, parsed)
            if end < len(text) and parsed.code_of_byte[text[end]] == _NO_LETTER:
                return end, BAD_LETTER
        at, at_line_start = end + 1, True
    return len(text), NO_FAULT


@kernel
def parse_fastq(text: Bytes, parsed: Parsed) -> tuple[int, int]:
    """Takes whole records only."""
    at, used = signed(0), parsed.used
    while at < len(text):
        if text[at] <= _BLANK_SPACE:
            at += 1
            continue
        before = used[LETTERS], used[RECORDS], used[NAME_BYTES]
        end, fault = _take_fastq_record(text, at, parsed)
        if fault or end >= len(text):
            used[LETTERS], used[RECORDS], used[NAME_BYTES] = before
            return end if fault else at, fault
        at = end
    return at, NO_FAULT


@inline
def _take_fastq_record(text: Bytes, at: int, parsed: Parsed) -> tuple[int, int]:
    """Qualities may begin with @ or +, so only their number tells where they end."""
    if text[at] != _FASTQ_NAME:
        return at, NO_NAME
    end, first = _line_end(text, at), parsed.used[LETTERS]
    _begin_record(text, at + 1, end, parsed)
    while end + 1 < len(text) and text[end + 1] != _QUALITIES:
        end = _take_letters(text, end + 1, parsed)
        if end < len(text) and parsed.code_of_byte[text[end]] == _NO_LETTER:
            return end, NO_QUALITIES if text[end] == _FASTQ_NAME else BAD_LETTER
    end, missing = _line_end(text, end + 1), parsed.used[LETTERS] - first
    while missing > 0 and end < len(text):
        at, end = end + 1, _line_end(text, end + 1)
        last = end
        while last > at and text[last - 1] <= _BLANK_SPACE:
            last -= 1
        missing -= last - at
    return end, WRONG_QUALITIES if missing < 0 else NO_FAULT
