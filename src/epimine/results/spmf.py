"""Results as SPMF writes them: `A -1 B C -1 #SUP: 12`."""

import json
import re
from typing import BinaryIO

import polars as pl

from epimine.episodes import Episode, Shape, parse, quote
from epimine.errors import EpimineError
from epimine.results.writing import NOT_FOR_SPMF

# A bare item that held one of these would be taken for two, or for one of SPMF's marks.
_NOT_BARE = r"[\s#]"


def write_spmf(frame: pl.DataFrame, file: BinaryIO) -> None:
    """Write a line for each episode and its support, or nothing if the format cannot hold them all.

    Each step of a serial episode ends with -1. A parallel episode is a set of items with no -1. A type that holds a
    space or `#`, or that the notation quotes, is a JSON string.
    """
    if not {"episode", "support"} <= {*frame.columns} or "antecedent" in frame.columns:
        raise EpimineError(NOT_FOR_SPMF)
    texts = frame["episode"]
    plain = ~texts.str.replace_all(" -> | & ", "").str.contains(rf'{_NOT_BARE}|["{{|!]')
    lines = texts.str.replace_all(" -> ", " -1 ", literal=True).str.replace_all(" & ", " ", literal=True) + " -1"
    if not plain.all():
        lines = lines.scatter((~plain).arg_true(), [_spell(parse(text)) for text in texts.filter(~plain)])
    lines = lines + " #SUP: " + frame["support"].cast(pl.String)
    lines.to_frame().write_csv(file, include_header=False, quote_style="never")


def _spell(episode: Episode) -> str:
    if episode.is_pattern:
        raise EpimineError(f"--format spmf cannot write the pattern {episode}. Choose another format, such as csv.")
    if episode.is_flat_serial:
        return " ".join(f"{_items(step)} -1" for step in episode.steps)
    if episode.shape is Shape.PARALLEL and episode.size == len(episode.parts):
        return _items(episode)
    raise EpimineError(f"--format spmf cannot write the nested episode {episode}. Choose another format, such as csv.")


def _items(episode: Episode) -> str:
    return " ".join(
        json.dumps(name, ensure_ascii=False) if re.search(_NOT_BARE, name) and quote(name) == name else quote(name)
        for name in episode.types
    )
