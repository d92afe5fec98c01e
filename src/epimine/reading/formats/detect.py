"""Telling a source's format from the options, its first bytes, its name and its first lines, in that order."""

import re
from collections.abc import Iterator
from itertools import chain

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.datasets import with_folder_columns
from epimine.reading.formats.dataframes import open_frame, open_parquet
from epimine.reading.formats.delimited import open_delimited
from epimine.reading.formats.header import HEAD_LINES, find_header, likeliest_header
from epimine.reading.formats.json_records import open_json
from epimine.reading.formats.raw_log import open_log, starts_log
from epimine.reading.formats.sequences import open_lists, open_sequences
from epimine.reading.formats.spmf import open_spmf, starts_spmf
from epimine.reading.formats.tokens import open_tokens
from epimine.reading.sources import Source, open_content
from epimine.reading.table import Request, Table
from epimine.reading.text import ENCODING_MEND, UNDECODED, decode, line_blocks
from epimine.reading.unpacking import ZIP_MAGIC

_MAGIC = {b"PAR1": "parquet", ZIP_MAGIC: "excel", b"\xd0\xcf\x11\xe0": "excel"}
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json", ".spmf": "spmf"}
_OPENERS = {"json": open_json, "spmf": open_spmf, "log": open_log, "sequences": open_sequences}


def open_table(source: Source, request: Request) -> Table | None:
    """The source as a table, or None if it is empty. It waits for no more of a pipe than it needs to tell."""
    require_text(source, request.options)
    if source.table is not None:
        return (open_lists if isinstance(source.table, list | tuple) else open_frame)(source.table, request)
    table = _open_bytes(source, request)
    return with_folder_columns(table, source.path) if table and source.path else table


def require_text(source: Source, options: ReadOptions) -> None:
    """Refuse a table if the options are for text."""
    if source.table is not None and (options.tokens or options.pattern):
        raise EpimineError("--tokens and --pattern read text, not a table. Give a file, or leave them out.")


def _open_bytes(source: Source, request: Request) -> Table | None:
    options = request.options
    content = open_content(source, request.batch_bytes)
    binary = (form for magic, form in _MAGIC.items() if content.head.startswith(magic))
    form: str | None = options.input_format or next(binary, None)
    if not content.head:
        return None
    if form == "parquet":
        return open_parquet(content.whole(), request)
    if form == "excel":
        from epimine.reading.formats.excel import open_excel

        return open_excel(content.whole(), request)
    is_xml = content.suffix == ".xes" or re.match(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|log\b|!)", content.head)
    if form == "xes" or (is_xml and not (form or options.tokens or options.pattern)):
        from epimine.reading.formats.xes import open_xes

        return open_xes(content.chunks, request)
    if options.tokens == "dna":
        from epimine.reading.formats.dna import open_dna

        return open_dna(content.chunks, request)
    if content.head.startswith((b"\xff\xfe", b"\xfe\xff")) and re.fullmatch("(?i)utf.?8(.?sig)?", options.encoding):
        raise EpimineError(f"{request.name} is not {options.encoding} text. {ENCODING_MEND}")
    texts = decode(content.chunks, options.encoding, request.name)
    if options.tokens:
        return open_tokens(texts, request)
    form = "log" if options.pattern else form or ("csv" if options.header or options.separator else None)
    return _open_lines(line_blocks(texts, request.name), form or _SUFFIXES.get(content.suffix), request)


def _open_lines(blocks: Iterator[str], form: str | None, request: Request) -> Table | None:
    head, lines = "", []
    while True:
        block = next(blocks, "")
        head += block
        lines = head[: head.rfind("\n")].split("\n", HEAD_LINES)[:HEAD_LINES]
        last_look = not block or len(lines) == HEAD_LINES
        if not head or head.isspace():
            if block:
                continue
            return None
        if lines[0].count("\0") > max(len(lines[0]) // 8, 2) or (form is None and lines[0].count(UNDECODED) > 20):
            raise EpimineError(f"{request.name} is not text, or is not {request.options.encoding}. {ENCODING_MEND}")
        rest = chain([head], blocks)
        form = form or _plain_form(lines)
        if form in (None, "csv") and (header := find_header(lines, request)):
            return open_delimited(rest, header, request)
        if form is None and starts_log(lines):
            form = "log"
        if form in _OPENERS:
            return _OPENERS[form](rest, request)
        header = likeliest_header(lines, request, sure=not last_look)
        if header and (form == "csv" or len(header.names) > 1 or request.options.event):
            return open_delimited(rest, header, request)
        if last_look and head.lstrip().startswith(">"):
            raise EpimineError(f"{request.name} looks like FASTA. Add --tokens dna, or --tokens chars for proteins.")
        if last_look:
            raise EpimineError(
                f"Cannot tell how to read {request.name}: its first lines hold neither a table's header nor known "
                "times. Give --pattern for a raw log, --tokens for plain text, or --separator for a table."
            )


def _plain_form(lines: list[str]) -> str | None:
    """The formats that their first line gives away."""
    text = "\n".join(line[:1000] for line in lines if not line.startswith("#")).lstrip()
    if re.match(r'\{\s*(?:"|$)|\[\s*(?:\{|\]?$)', text):
        return "json"
    return "spmf" if starts_spmf(text) else None
