"""Plain text and FASTA as one event for each token. Its time is its position, from 1, in its file or record."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.table import Namer, Piece, Request, Roles, Table, numbered
from epimine.reading.text import MAX_LINE, UNDECODED, line_blocks, lines_of, tidy

_FASTA = re.compile(r"\s*>.*\n\s*[A-Za-z*-]+ *(?:\n|$)")
_RECORD_START = re.compile(r"(?m)^>[ \t]*(\S*).*\n?")
_LAST_BREAK = re.compile(r"(?s).*[\s,.;。]")
_HEAD_CHARACTERS = 1 << 16


def open_tokens(texts: Iterator[str], request: Request) -> Table:
    head = ""
    for text in texts:
        head += text
        start = head[:_HEAD_CHARACTERS].lstrip()
        if len(head) >= _HEAD_CHARACTERS or (start and (start[0] != ">" or re.match(r".*\n\s*\S.*\n", start))):
            break
    named_so = re.search(r"(?i)\.(?:fasta|fa|fna|faa|fas)(?:\.\w+)?$", request.name) and head.lstrip().startswith(">")
    fasta = bool(named_so or _FASTA.match(head[:_HEAD_CHARACTERS]))
    kind = request.options.tokens
    size = request.batch_rows * (1 if kind == "chars" else 4)
    texts = (text[at : at + size] for text in chain([head], texts) for at in range(0, len(text), size))
    blocks = line_blocks(texts, request.name) if kind == "lines" else _whole_tokens(texts, size, request)
    roles = Roles(["position"], ["token"], ["record"] * (fasta or request.several))

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        rows = position = 0
        record, unique = request.name, Namer()
        at_line_start = True
        for block in blocks:
            # A block that begins inside a line must not be taken to begin a record.
            parts = _RECORD_START.split(block if at_line_start else " " + block) if fasta else [block]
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
            yield Piece(pl.DataFrame(columns), numbered(rows + 1, len(tokens)), rows + len(tokens))
            rows, position, record = rows + len(tokens), len(tokens) - int(starts[-1]), records[-1]

    form = f"{'FASTA' if fasta else 'text'}, by {'characters' if kind == 'chars' else kind}"
    return Table(form, list(chain(*roles)), pieces, roles, verbatim=True)


def _whole_tokens(texts: Iterable[str], size: int, request: Request) -> Iterator[str]:
    """Text in blocks that split no token and no accent from its letter. Lines may be of any length."""
    rest = ""
    for text in texts:
        end = text.rfind("\n") + 1
        if not end and len(rest) + len(text) >= size and (rest or text)[0] != ">":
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
    return character != ">" and unicodedata.category(character)[0] != "M" and not "\u1160" <= character <= "\u11ff"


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
