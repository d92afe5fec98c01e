"""The groups whose items all lie further back than a gap limit in time.

Such a group can add to no count. If it returns, only its earlier length matters, and only to the divisor of a
frequency. So its name and length wait in a temporary file until a result is asked for.
"""

import io
import os
import tempfile
from typing import IO

import polars as pl

from epimine.runtime.arrays import Longs

_SCHEMA = pl.Schema({"group": pl.String, "length": pl.Int64})


class ExpiredGroups:
    def __init__(self) -> None:
        self.items = self.longest = 0  # of all these groups, and of the one with the most
        self._file: IO[bytes] | None = None
        self._block_bytes: list[int] = []
        self._rows = self._distinct = 0  # in the file, and when its repeated names were last joined

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()

    def add(self, names: list[str], lengths: Longs) -> None:
        if not names:
            return
        self.items, self.longest = self.items + int(lengths.sum()), max(self.longest, int(lengths.max()))
        self._file = self._file or tempfile.TemporaryFile(prefix="epimine-")  # noqa: SIM115
        block = pl.DataFrame([names, lengths], _SCHEMA, orient="col")
        if self._rows > 4 * self._distinct:  # a group that keeps returning must not grow the file
            block = self.joined_with(names, lengths)
            self._file.truncate(0)
            self._block_bytes, self._rows, self._distinct = [], 0, block.height
        self._file.seek(0, os.SEEK_END)
        self._block_bytes.append(self._file.write(block.write_ipc(None).getvalue()))
        self._rows += block.height

    def joined_with(self, names: list[str], lengths: Longs) -> pl.DataFrame:
        """The columns `group` and `length`, with one row for each of these groups and the expired ones."""
        blocks = [pl.DataFrame([names, lengths], _SCHEMA, orient="col")]
        if self._file is not None:
            self._file.seek(0)
            blocks += [pl.read_ipc(io.BytesIO(self._file.read(size))) for size in self._block_bytes]
        return pl.concat(blocks).group_by("group", maintain_order=True).sum()
