"""Writing a result: as a readable table, or whole in a data format."""

import io
import shutil
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

import epimine
from epimine.cli.options import OutputOptions
from epimine.episodes.outline import outline
from epimine.errors import EpimineError
from epimine.reading.sources import list_sources
from epimine.results.writing import GRAPH_FORMATS, NOT_A_GRAPH, NOT_FOR_SPMF, DataFormat, format_of
from epimine.runtime.files import check_target, replacing
from epimine.runtime.messages import counted, note, printable

if TYPE_CHECKING:
    import polars as pl

SHOWN_ROWS = 100


def chosen_format(
    options: OutputOptions, inputs: Sequence[str], *, has_supports: bool = False, is_graph: bool = False
) -> str:
    """The format to write. A command calls it before the work, so that a mistake costs no time and no input.

    `has_supports` says that the result will be episodes and their supports, which is all that SPMF's format holds.
    `is_graph` says that it will be causes and their effects.
    """
    if options.output is not None:
        files = (source.path or "/dev/stdin" for name in inputs for source in list_sources(name))
        check_target(options.output, "-o", files)
    if options.format == "spmf" and not has_supports:
        raise EpimineError(NOT_FOR_SPMF)
    if _format(options) in GRAPH_FORMATS and not is_graph:
        raise EpimineError(NOT_A_GRAPH)
    return _format(options)


def _format(options: OutputOptions) -> DataFormat | Literal["table"]:
    return options.format or ("table" if options.output is None else format_of(options.output))


def write(frame: "pl.DataFrame", options: OutputOptions, above: Sequence[str] = (), below: Sequence[str] = ()) -> None:
    """Write a result. The sentences `above` and `below` frame a readable table, and are notes otherwise."""
    form = _format(options)
    if form != "table":
        for sentence in (*above, *below):
            note(sentence)
    if options.output is not None:
        if form == "table":
            with replacing(options.output) as file:
                file.write(readable(frame, above, below, rows=frame.height).encode())
        else:
            epimine.write(frame, options.output, format=form)
        note(f"Wrote {counted(frame.height, 'row')} to {options.output}.")
    elif form == "table":
        sys.stdout.write(readable(frame, above, below))
    elif sys.stdout.isatty():
        epimine.write(frame, data := io.BytesIO(), format=form)
        sys.stdout.write("\n".join(map(printable, data.getvalue().decode().split("\n"))))
    else:
        sys.stdout.flush()
        try:
            epimine.write(frame, sys.stdout.buffer, format=form)
        except OSError as error:
            if "Broken pipe" in str(error):  # Polars passes on the text but not the class
                raise BrokenPipeError from error
            raise EpimineError(f"Cannot write the result: {error}.") from error


def readable(
    frame: "pl.DataFrame", above: Sequence[str] = (), below: Sequence[str] = (), rows: int = SHOWN_ROWS
) -> str:
    """The first rows as aligned text. Nothing in a cell is cut or acted on by the terminal."""
    from rich.cells import cell_len

    widest = max(80, shutil.get_terminal_size().columns - 45)
    table = [[""] for _ in range(min(frame.height, rows) + 2)]
    later_steps: list[list[str]] = [[] for _ in table]
    indent = 0
    for column in frame.head(rows).iter_columns():
        cells = [column.name, *(printable(format_cell(value)) for value in column)]
        # One very long name must not push every other row's figures off the screen. Its own go on the next line.
        width = min(max(map(cell_len, cells)), widest)
        cells.insert(1, "-" * width)
        if column.name == "episode":
            for number, cell in enumerate(cells):
                if cell_len(cell) > width:
                    cells[number], *steps = outline(cell)
                    later_steps[number] = [" " * indent + step for step in steps]
        indent += width + 2
        for row, cell in zip(table, cells, strict=True):
            pad = " " * (width - cell_len(cell))
            row[-1] += f"{pad}{cell}  " if column.dtype.is_numeric() else f"{cell}{pad}  "
            if cell_len(cell) > width:
                row.append(" " * indent)
    lines = [line.rstrip() for row, steps in zip(table, later_steps, strict=True) for line in row + steps]
    lines = [line for line in lines if line]
    if frame.is_empty():
        lines.append("(no rows)")
    if frame.height > rows:
        below = [f"Showing {rows} of {frame.height:,} rows. Get them all with -o FILE or --format csv.", *below]
    blocks = ("\n".join(map(printable, block)) for block in (above, lines, below) if block)
    return "\n\n".join(blocks) + "\n"


def format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return _format_number(value)
    if isinstance(value, timedelta):
        return _format_duration(value.total_seconds())
    if hasattr(value, "to_list"):
        return " ".join(map(str, value.to_list()))
    return str(value)


def _format_number(value: float) -> str:
    """Three digits, or all that come before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def _format_duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{_format_number(seconds / length)}{unit}"
    return f"{_format_number(seconds * 1000)}ms" if 0 < seconds < 1 else f"{seconds:.3g}s"
