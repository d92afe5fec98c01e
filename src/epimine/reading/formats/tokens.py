"""Plain text, FASTA and FASTQ as one event for each token. Its time is its position, from 1, in its file or record."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.table import Namer, Request, Roles, Table, TablePiece, numbered
from epimine.reading.text import MAX_LINE, UNDECODED, line_blocks, lines_of, tidy

_COMMENTS = r"(?:;.*\n\s*)"
_FASTA = re.compile(
    rf"\s*(?:{_COMMENTS}*>.*\n\s*{_COMMENTS}*[A-Za-z*-]+|{_COMMENTS}+[A-Z*-]{{10,}}|{_COMMENTS}+[ACGTUN]+) *(?:\n|$)"
)
_FASTQ = re.compile(r"\s*@.*\n(?:[A-Za-z.*-]* *\n)+\+")
_FASTA_NAME = re.compile(r"(?i)\.(?:fasta|fa|fna|faa|fas)(?:\.\w+)?$")
_FASTQ_NAME = re.compile(r"(?i)\.(?:fastq|fq)(?:\.\w+)?$")
# The starts of a text that may yet turn out to be FASTA or FASTQ.
_UNDECIDED = re.compile(
    rf"\s*(?:{_COMMENTS}*(?:>.*\n\s*{_COMMENTS}*)?(?:[>;].*|[A-Za-z*-]* *)|@.*(?:\n[A-Za-z.*-]* *)*)"
)
_RECORD_START = re.compile(r"(?m)^>[ \t]*(\S*).*\n?")
_COMMENT_LINE = re.compile(r"(?m)^;.*\n?")
_LAST_BREAK = re.compile(r"(?s).*[\s,.;。]")
_HEAD_CHARACTERS = 1 << 16


def open_tokens(texts: Iterator[str], request: Request) -> Table:
    head = ""
    for text in texts:
        head += text
        start = head[:_HEAD_CHARACTERS].lstrip()
        if len(head) >= _HEAD_CHARACTERS or (start and not (start[0] in ">;@" and _UNDECIDED.fullmatch(start))):
            break
    form = _form_of(head, request.name)
    fasta = form != "text"
    texts = chain([head], texts)
    if form == "FASTQ":
        texts = _fastq_as_fasta(line_blocks(texts, request.name), request.name)
    kind = request.options.tokens
    size = request.batch_rows * (1 if kind == "chars" else 4)
    texts = (text[at : at + size] for text in texts for at in range(0, len(text), size))
    blocks = line_blocks(texts, request.name) if kind == "lines" else _whole_tokens(texts, size, request)
    roles = Roles(["position"], ["token"], ["record"] if fasta or request.several else [])

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        rows = position = 0
        record, unique = request.name, Namer()
        at_line_start = True
        for block in blocks:
            parts = _split_records(block, at_line_start) if fasta else [block]
            at_line_start = block.endswith("\n")
            bodies = ["".join(body.split()) if fasta and kind == "chars" else body for body in parts[::2]]
            names = [unique(f"{request.name}:{name}" if request.several else name) for name in parts[1::2]]
            tokens, counts = _tokens(bodies, str(kind))
            starts = np.cumsum(counts) - counts
            starts[0] = -position
            records = pl.Series([record, *names])
            columns = {"token": tokens, "position": numbered(1, len(tokens)) - np.repeat(starts, counts)}
            if "record" in wanted:
                columns["record"] = records.gather(np.repeat(np.arange(len(counts)), counts))
            yield TablePiece(pl.DataFrame(columns), numbered(rows + 1, len(tokens)), rows + len(tokens))
            rows, position, record = rows + len(tokens), len(tokens) - int(starts[-1]), records[-1]

    description = f"{form}, by {'characters' if kind == 'chars' else kind}"
    return Table(description, list(chain(*roles)), pieces, roles, verbatim=True)


def _form_of(head: str, name: str) -> str:
    start = head[:_HEAD_CHARACTERS].lstrip()
    if _FASTA.match(start) or (start.startswith((">", ";")) and _FASTA_NAME.search(name)):
        return "FASTA"
    is_long_read = len(head) >= _HEAD_CHARACTERS and _UNDECIDED.fullmatch(start) and start.count("\n") == 1
    if start.startswith("@") and (_FASTQ.match(start) or _FASTQ_NAME.search(name) or is_long_read):
        return "FASTQ"
    return "text"


def _split_records(block: str, at_line_start: bool) -> list[str]:
    """The rest of the open record, and then each new record's name and body."""
    if not at_line_start:  # so that it is not taken to begin a record or a comment
        block = " " + block
    return _RECORD_START.split(_COMMENT_LINE.sub("", block) if ";" in block else block)


def _fastq_as_fasta(blocks: Iterable[str], name: str) -> Iterator[str]:
    """Each record's name and bases. Qualities may begin with @ or +, so only their number tells where they end."""
    state: Literal["name", "bases", "qualities"] = "name"
    missing = number = 0  # qualities still to come, and lines so far
    for block in blocks:
        kept, fault = [], None
        for line in block[:-1].split("\n"):
            number += 1
            if state == "name" and line.startswith("@"):
                kept.append(f">{line[1:]}\n")
                state = "bases"
            elif state == "name":
                fault = "a record must begin with @" if line.strip() else None
            elif state == "bases" and not line.startswith("+"):
                fault = "the record before has no qualities" if line.startswith("@") else None
                kept.append("" if fault else f"{line}\n")
                missing += len(line.strip())
            else:
                missing -= len(line.strip()) if state == "qualities" else 0
                state = "qualities" if missing else "name"
                fault = "the record has not one quality for each base" if missing < 0 else None
            if fault:
                break
        yield "".join(kept)
        if fault:
            raise EpimineError(f"{name}, line {number:,}: {fault}. The FASTQ file is damaged.")
    if state != "name":
        raise EpimineError(f"{name} ends in the middle of a FASTQ record. It is cut short, or still being written.")


def _whole_tokens(texts: Iterable[str], size: int, request: Request) -> Iterator[str]:
    """Text in blocks that split no token and no accent from its letter. Lines may be of any length."""
    rest = ""
    for text in texts:
        end = text.rfind("\n") + 1
        if not end and len(rest) + len(text) >= size and (rest or text)[0] not in ">;":
            if request.options.tokens == "words":
                end = last.end() if (last := _LAST_BREAK.match(text)) else 0
            else:
                end = next((at for at in reversed(range(len(text))) if _starts_character(text[at])), 0)
        if end:
            yield rest + text[:end]
            rest = ""
        rest += text[end:]
        if len(rest) > MAX_LINE + size:
            raise EpimineError(f"{request.name} has a word or a name longer than the limit of {MAX_LINE:,} characters.")
    if rest:
        yield rest


def _starts_character(character: str) -> bool:
    return character not in ">;" and unicodedata.category(character)[0] != "M" and not "\u1160" <= character <= "\u11ff"


def _tokens(texts: list[str], kind: str) -> tuple[pl.Series, np.ndarray]:
    """The tokens of all the texts, and how many each has."""
    if kind == "lines":
        parts = [(lines := tidy(lines_of(text or "\n"))).filter(lines != "") for text in texts]
        return pl.concat(parts), np.array([len(part) for part in parts])
    if kind == "words":
        folded = pl.Series([unicodedata.normalize("NFC", text.casefold()) for text in texts])
        lists = folded.str.extract_all(rf"[\w{UNDECODED}]+")
    else:
        lists = pl.Series([unicodedata.normalize("NFC", text).replace("\n", "") for text in texts]).str.split("")
    counts = lists.list.len().cast(pl.Int64).to_numpy()
    return lists.explode().drop_nulls(), counts
