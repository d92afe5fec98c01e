"""Writing a result whole, in a data format. The command's help imports this module, so Polars loads on first use."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from epimine.errors import EpimineError

if TYPE_CHECKING:
    import polars as pl

DataFormat = Literal["csv", "tsv", "json", "jsonl", "parquet", "spmf", "dot", "graphml"]
GRAPH_FORMATS = ("dot", "graphml")
NOT_A_GRAPH = "DOT and GraphML hold the links of `epimine causes` only. Choose another format, such as csv."
NOT_FOR_SPMF = "--format spmf writes episodes and their supports only. Choose another format, such as csv."
_FORMATS_BY_ENDING: dict[str, DataFormat] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".parquet": "parquet",
    ".dot": "dot",
    ".gv": "dot",
    ".graphml": "graphml",
}


def format_of(path: str | os.PathLike[str]) -> DataFormat:
    """The format that a file's name asks for."""
    if form := _FORMATS_BY_ENDING.get(Path(path).suffix.lower()):
        return form
    endings = ", ".join(ending for ending, form in _FORMATS_BY_ENDING.items() if form not in GRAPH_FORMATS)
    raise EpimineError(f"Cannot tell a format from -o {os.fspath(path)}. End it in {endings} or add --format.")


def write_data(frame: "pl.DataFrame", form: DataFormat, file: BinaryIO) -> None:
    import polars as pl
    import polars.selectors as columns

    if form == "parquet":
        try:
            frame.write_parquet(file)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk here
            raise OSError(str(error).rpartition("IO error: ")[2]) from error
        return
    if form == "spmf":
        from epimine.results.spmf import write_spmf

        write_spmf(frame, file)
        return
    if form in GRAPH_FORMATS:
        from epimine.results.graphs import as_dot, as_graphml

        if not {"cause", "effect", "share", "delay"} <= set(frame.columns):
            raise EpimineError(NOT_A_GRAPH)
        file.write((as_dot if form == "dot" else as_graphml)(frame).encode())
        return
    frame = frame.with_columns(columns.duration().dt.total_seconds(fractional=True))
    if form == "json":
        file.write(frame.write_json().encode() + b"\n")
    elif form == "jsonl":
        frame.write_ndjson(file)
    else:
        # A spreadsheet runs a cell that begins like a formula. Episodes never do; a group's name may.
        formula = columns.string().str.contains(r"^[=+\-@\t\r]") & ~columns.string().str.contains(r"^[+-]?[0-9.]+$")
        frame = frame.with_columns(columns.list().cast(pl.List(pl.String)).list.join(" "))
        frame = frame.with_columns(
            pl.when(formula).then(columns.string().str.replace("^", "'")).otherwise(columns.string())
        )
        frame.write_csv(file, separator="\t" if form == "tsv" else ",")
