"""SPMF's files: a line `1 2|3` is the items 1 and 2 at time 3, and a line `1 2 -1 3 -1 -2` is a whole sequence."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from epimine.reading.table import Fault, Piece, Request, Roles, Table, text_frame
from epimine.reading.text import shown

_ITEMS = re.compile(r"(\d+(?:\s+\d+)*)\s*(?:\|\s*(-?\d+))?", re.ASCII)
_SEQUENCE = re.compile(r"(?:(?:<\d+>\s+)?(?:\d+\s+)+-1\s+)*-2", re.ASCII)
_STEP = re.compile(r"(?:<(\d+)>\s+)?((?:\d+\s+)+)-1", re.ASCII)
_NAME = re.compile(r"@ITEM=(\d+)=(.*)")


def starts_spmf(text: str) -> bool:
    line = text.partition("\n")[0].strip()
    items = _ITEMS.fullmatch(line)
    return bool(line.startswith(("@CONVERTED_FROM", "@ITEM=")) or (items and items[2]) or _STEP.match(line))


def open_spmf(blocks: Iterator[str], request: Request) -> Table:
    head: list[str] = []
    first = None
    for block in blocks:
        head.append(block)
        if first := re.search(r"(?m)^[ \t]*[^#%@\s].*", block):
            break
    sequences = bool(first and _STEP.match(first[0].strip()))
    timed = bool(first and ("<" if sequences else "|") in first[0])
    roles = Roles(["time"], ["item"], ["sequence"] * sequences)

    def pieces(wanted: list[str]) -> Iterator[Piece]:
        names: dict[str, str] = {}
        row = count = 0
        for block in chain(head, blocks):
            events: list[tuple[str, str, str]] = []
            rows: list[int] = []
            faults = []
            for line in map(str.strip, block[:-1].split("\n")):
                row += 1
                if not line or line[0] in "#%@":
                    if named := _NAME.fullmatch(line):
                        names[named[1]] = named[2]
                    continue
                count += 1
                steps = _steps(line, sequences)
                if steps is None or any(bool(time) != timed for time, _ in steps):
                    faults.append(Fault(row, f"The line {shown(line)} is not in the SPMF format of the first."))
                    continue
                group = f"{request.name}:{count}" if request.several else str(count)
                for place, (time, items) in enumerate(steps, 1 if sequences else count):
                    events += [(time or str(place), names.get(item, item), group) for item in items.split()]
                rows += [row] * (len(events) - len(rows))
            columns = {name: [event[place] for event in events] for place, name in enumerate(chain(*roles))}
            yield Piece(text_frame({name: columns[name] for name in wanted}), np.array(rows, np.int64), row, faults)

    return Table("SPMF sequences" if sequences else "an SPMF sequence", list(chain(*roles)), pieces, roles)


def _steps(line: str, sequences: bool) -> list[tuple[str, str]] | None:
    """The time, which may be empty, and the items of each itemset of a line."""
    if sequences:
        return _STEP.findall(line) if _SEQUENCE.fullmatch(line) else None
    return [(items[2], items[1])] if (items := _ITEMS.fullmatch(line)) else None
