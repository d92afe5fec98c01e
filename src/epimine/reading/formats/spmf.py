"""SPMF's files: a line `1 2|3` is the items 1 and 2 at time 3, and a line `1 2 -1 3 -1 -2` is a whole sequence."""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from epimine.reading.table import Fault, Request, Roles, Table, TablePiece
from epimine.reading.text import lines_of, shown

_ITEMS = r"[0-9]+(?:[ \t]+[0-9]+)*[ \t]*"
_TIME, _STEP_TIME = r"\|[ \t]*(-?[0-9]+)", r"<([0-9]+)>[ \t]+"
_STEP = r"(?:[0-9]+[ \t]+)+-1"
_STARTS_SEQUENCE = re.compile(f"(?:{_STEP_TIME})?{_STEP}")
# For whether a file holds sequences and whether it has times: the pattern of its lines, and an example.
_FORMS = {
    (False, False): (f"^{_ITEMS}$", "1 2"),
    (False, True): (f"^{_ITEMS}{_TIME}$", "1 2|3"),
    (True, False): (f"^(?:{_STEP}[ \t]+)*-2$", "1 2 -1 3 -1 -2"),
    (True, True): (f"^(?:{_STEP_TIME}{_STEP}[ \t]+)*-2$", "<0> 1 2 -1 <5> 3 -1 -2"),
}


def starts_spmf(text: str) -> bool:
    line = text.partition("\n")[0].strip()
    return line.startswith(("@CONVERTED_FROM", "@ITEM=")) or bool(
        re.fullmatch(_ITEMS + _TIME, line) or _STARTS_SEQUENCE.match(line)
    )


def open_spmf(blocks: Iterator[str], request: Request) -> Table:
    head: list[str] = []
    first = None
    for block in blocks:
        head.append(block)
        if first := re.search(r"(?m)^[ \t]*[^#%@\s].*", block):
            break
    sequences = bool(first and _STARTS_SEQUENCE.match(first[0].strip()))
    timed = bool(first and ("<" if sequences else "|") in first[0])
    roles = Roles(["time"], ["item"], ["sequence"] if sequences else [])
    form, example = _FORMS[sequences, timed]
    prefix = f"{request.name}:" if request.several else ""

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        names: dict[str, str] = {}
        row = count = 0
        for block in chain(head, blocks):
            lines = pl.DataFrame({"line": lines_of(block).str.strip_chars()})
            lines = lines.with_columns(row=pl.int_range(row + 1, row + 1 + lines.height))
            row += lines.height
            for line in lines.filter(pl.col("line").str.contains("^@ITEM=[0-9]+="))["line"]:
                item, _, name = line.removeprefix("@ITEM=").partition("=")
                names[item] = name
            lines = lines.filter(pl.col("line").str.contains("^[^#%@]"))
            lines = lines.with_columns(count=pl.int_range(count + 1, count + 1 + lines.height).cast(pl.String))
            count += lines.height
            fits = lines["line"].str.contains(form)
            faults = [
                Fault(number, f"The line {shown(line)} is not in the SPMF format of the first, as {example!r} is.")
                for line, number, _ in lines.filter(~fits).iter_rows()
            ]
            events = _events(lines.filter(fits), sequences, timed).with_columns(
                item=pl.col("item").replace(names), sequence=prefix + pl.col("count")
            )
            yield TablePiece(events.select(wanted), events["row"].to_numpy(), row, faults)

    return Table(
        "SPMF sequences" if sequences else "an SPMF sequence", list(chain(*roles)), pieces, roles, rows_are_lines=True
    )


def _events(lines: pl.DataFrame, sequences: bool, timed: bool) -> pl.DataFrame:
    """A row for each item of well-formed lines, with its time."""
    line = pl.col("line")
    if sequences:
        step = _STEP_TIME + _STEP if timed else _STEP
        lines = lines.with_columns(line.str.extract_all(step)).explode("line").drop_nulls("line")
        time = line.str.extract(_STEP_TIME) if timed else pl.int_range(1, pl.len() + 1).over("row").cast(pl.String)
        items = line.str.replace(_STEP_TIME, "").str.strip_suffix("-1")
    else:
        parts = line.str.splitn("|", 2).struct
        time, items = parts[1].str.strip_chars() if timed else pl.col("count"), parts[0]
    return lines.with_columns(time=time, item=items.str.extract_all("[0-9]+")).explode("item")
