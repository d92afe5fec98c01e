"""Texts as one buffer of UTF-8 and their offsets in it, which is how kernels and spill files hold them."""

import nanoarrow
import numpy as np
import polars as pl
from numpy.typing import NDArray

_LARGE_STRING = nanoarrow.c_schema(nanoarrow.large_string())


def to_buffers(texts: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64, out=offsets[1:])
    return offsets, np.frombuffer(texts.str.join().item().encode(), np.uint8)


def from_buffers(offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> pl.Series:
    """The series may share the memory of `text`."""
    buffers = [None, offsets, text]
    return pl.Series(nanoarrow.c_array_from_buffers(_LARGE_STRING, len(offsets) - 1, buffers, validation_level="none"))


def has_value(texts: pl.Series, value: str) -> NDArray[np.bool_]:
    """Which texts are the value. Programs spell a Boolean as TRUE, True or true, so those match in any case."""
    if value.lower() in ("true", "false"):
        return texts.str.contains(f"(?i)^{value}$").to_numpy()
    return (texts == value).to_numpy()
