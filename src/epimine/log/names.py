"""Codes for the names of types and groups, given as they first arrive."""

import unicodedata
from collections.abc import Iterable
from itertools import compress, count, islice, repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

# A text stands for its characters.
Texts = pl.Series | list[str] | str

_WORTH_MERGING = 256  # below this many names, a look-up of each is quicker than finding the distinct ones


class Names:
    """Codes from 0, for names in NFC. If the names are `fixed`, all others share the next code."""

    def __init__(self, names: Iterable[str] = (), fixed: bool = False) -> None:
        self._codes, self._fixed = {name: code for code, name in enumerate(names)}, fixed
        self._listed = pl.Series(dtype=pl.String)  # the first names, as far as `decode` has needed them

    def __len__(self) -> int:
        return len(self._codes) + self._fixed

    @property
    def names(self) -> list[str]:
        return list(self._codes)

    def find(self, name: str) -> int | None:
        return self._codes.get(name)

    def code(self, name: str) -> int:
        codes = self._codes
        if (code := codes.get(name)) is not None:
            return code
        name = unicodedata.normalize("NFC", name)
        return codes.get(name, len(codes)) if self._fixed else codes.setdefault(name, len(codes))

    def encode(self, texts: Texts) -> NDArray[np.int32]:
        if isinstance(texts, list):
            found = np.fromiter(map(self._codes.get, texts, repeat(-1)), np.int32, len(texts))
            new = np.flatnonzero(found < 0)
            found[new] = self._encode_unknown([texts[place] for place in new.tolist()])
            return found
        if isinstance(texts, str):
            encoding, width = ("ascii", "u1") if texts.isascii() else ("utf-32-le", "<u4")
            points = np.frombuffer(texts.encode(encoding), width)
            present = [p for p in range(128) if chr(p) in texts] if width == "u1" else np.unique(points).tolist()
            codes = np.zeros(max(present, default=0) + 1, np.int32)
            codes[present] = self.encode(list(map(chr, present)))
            return codes.take(points)
        if len(texts) < _WORTH_MERGING:
            return self.encode(texts.to_list())
        distinct = texts.unique(maintain_order=True)
        if 2 * len(distinct) > len(texts):
            return self.encode(texts.to_list())
        return self.encode(distinct.to_list()).take(texts.cast(pl.Enum(distinct)).to_physical().to_numpy())

    def _encode_unknown(self, names: list[str]) -> list[int]:
        """Distinct names that are in NFC already, as ASCII is, are added in one step."""
        if self._fixed or not "".join(names).isascii() or len(set(names)) < len(names):
            return list(map(self.code, names))
        codes = list(range(len(self._codes), len(self._codes) + len(names)))
        self._codes.update(zip(names, codes, strict=True))
        return codes

    def decode(self, codes: NDArray[np.integer]) -> pl.Series:
        if new := len(self._codes) - len(self._listed):
            self._listed.extend(pl.Series(list(islice(reversed(self._codes), new)), dtype=pl.String).reverse())
        return self._listed.gather(codes)

    def keep(self, wanted: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Forget the other names. Returns the new code for each old one that stays."""
        self._codes = dict(zip(compress(self._codes, wanted.tolist()), count()))
        self._listed = self._listed.clear()
        return np.cumsum(wanted, dtype=np.int32) - 1
