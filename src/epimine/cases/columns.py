"""Which groups hold each candidate, packed so that thousands of columns can be judged again after every row."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from epimine.cases.classes import Cases
from epimine.cases.statistics import FIRST, OTHER, bound_within, gain_within
from epimine.runtime.arrays import Flags, Floats, Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_all

# A word has the number of a block of 32 groups in its high half, and a bit for each of them in its low half. Empty
# blocks have no word, so a rare episode takes as little room as a list would, and a common one little more than bits.
_BLOCK = 32
_BITS = 2**_BLOCK - 1
_WORDS_IN_A_CHUNK = 200_000


class Packed(NamedTuple):
    """Column c is words[starts[c]:starts[c + 1]]."""

    starts: Longs
    words: Longs


class Strata(NamedTuple):
    slots: Ints  # for each group, its place in the flattened `totals`
    totals: Longs  # for each stratum, its cases of each class
    x_log_x: Floats  # for every count of cases


class DistinctColumns:
    """The distinct columns. Many episodes hold in just the same groups, and share one."""

    def __init__(self, cases: Cases, threads: int) -> None:
        self._cases, self._threads = cases, threads
        self._is_first = cases.is_first[cases.case_of_group]
        self._numbers: dict[bytes, int] = {}  # by a digest of the words
        self._chunks: list[Packed] = []
        counts = np.arange(len(cases) + 1)
        self._x_log_x = counts * np.log(counts.clip(1))

    def __len__(self) -> int:
        return len(self._numbers)

    def pack(self, starts: Longs, groups: Ints) -> tuple[Packed, Longs]:
        """The columns of `supports_by_group`, and how many cases of each class each has."""
        packed = Packed(np.zeros_like(starts), np.empty(len(groups), np.int64))
        held = np.zeros((len(starts) - 1, 2), np.int64)
        _pack(starts, groups, self._is_first, packed, held)
        return packed, held

    def add(self, packed: Packed, places: Longs) -> Longs:
        """Keep those columns, and return the number of each."""
        require_memory(2 * int(packed.starts[-1]) * packed.words.itemsize)
        bounds = zip(packed.starts[places].tolist(), packed.starts[places + 1].tolist(), strict=True)
        return self._numbered(packed.words[begin:end] for begin, end in bounds)

    def keep_only(self, numbers: Longs) -> Longs:
        """Forget all other columns, and return the new numbers of these."""
        columns = list(map(self._words, numbers.tolist()))
        self._numbers, self._chunks = {}, []
        return self._numbered(columns)

    def _numbered(self, columns: Iterable[Longs]) -> Longs:
        numbers, new = [], []
        for words in columns:
            next_number = len(self._numbers)
            numbers.append(self._numbers.setdefault(blake2b(words.data, digest_size=16).digest(), next_number))
            if numbers[-1] == next_number:
                new.append(words)
        if new:
            self._chunks.append(Packed(np.cumsum([0, *map(len, new)]), np.concatenate(new)))
        return np.array(numbers, np.int64)

    def _words(self, number: int) -> Longs:
        for chunk in self._chunks:
            if number < len(chunk.starts) - 1:
                break
            number -= len(chunk.starts) - 1
        return chunk.words[chunk.starts[number] : chunk.starts[number + 1]]

    def presence(self, number: int) -> Flags:
        """For each case, whether it is in the column."""
        words = self._words(number)
        places, bits = np.nonzero(words[:, None] >> np.arange(_BLOCK) & 1)
        present = np.zeros(len(self._cases), bool)
        present[self._cases.case_of_group[(words[places] >> _BLOCK) * _BLOCK + bits]] = True
        return present

    def strata(self, stratum_of_case: Longs) -> Strata:
        """The strata must be numbered from 0, with none empty."""
        slots = 2 * stratum_of_case + self._cases.is_first
        totals = np.bincount(slots, minlength=2 * stratum_of_case.max() + 2).reshape(-1, 2)
        return Strata(slots[self._cases.case_of_group].astype(np.int32), totals, self._x_log_x)

    def judge(self, strata: Strata, wanted: Flags, gains: Floats, bounds: Floats) -> None:
        """Write the gain and the bound of the wanted columns."""
        pieces, place = [], 0
        for chunk in self._chunks:
            count = len(chunk.starts) - 1
            step = count * _WORDS_IN_A_CHUNK // (len(chunk.words) + count) + 1
            for begin in range(0, count, step):
                if wanted[place + begin : place + min(begin + step, count)].any():
                    pieces.append((Packed(chunk.starts[begin : begin + step + 1], chunk.words), place + begin))
            place += count

        def judge_piece(piece: tuple[Packed, int]) -> None:
            packed, at = piece
            _judge(packed, strata, wanted[at:], np.empty_like(strata.totals), gains[at:], bounds[at:])

        run_all(judge_piece, pieces, self._threads)


@kernel
def _pack(starts: Longs, groups: Ints, is_first: Flags, packed: Packed, held: Longs) -> None:
    filled = 0
    for column in range(len(starts) - 1):
        last_block, firsts, word = -1, 0, 0
        for cell in range(starts[column], starts[column + 1]):
            group = groups[unsigned(cell)]
            block = signed(unsigned(group) // unsigned(_BLOCK))
            is_new = block != last_block
            filled += is_new
            word = (block << _BLOCK if is_new else word) | 1 << (group & _BLOCK - 1)
            packed.words[unsigned(filled - 1)] = word
            last_block = block
            firsts += is_first[unsigned(group)]
        packed.starts[column + 1] = filled
        held[column, FIRST], held[column, OTHER] = firsts, starts[column + 1] - starts[column] - firsts


@kernel
def _judge(packed: Packed, strata: Strata, wanted: Flags, held: Longs, gains: Floats, bounds: Floats) -> None:
    for column in range(len(packed.starts) - 1):
        if not wanted[column]:
            continue
        for stratum in range(len(held)):
            held[stratum, OTHER] = held[stratum, FIRST] = 0
        for word in packed.words[packed.starts[column] : packed.starts[column + 1]]:
            first_group, bits = (word >> _BLOCK) * _BLOCK, word & _BITS
            while bits:
                slot = strata.slots[unsigned(first_group + trailing_zeros(bits))]
                held[unsigned(slot >> 1), unsigned(slot & 1)] += 1
                bits &= bits - 1
        gains[column] = gain_within(held, strata.totals)
        bounds[column] = bound_within(held, strata.totals, strata.x_log_x)
