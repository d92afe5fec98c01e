"""Short labels for long names, which leave out what the names share, and the order in which names are listed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, takewhile

_WORD = re.compile(r"[^\s/_.]{1,12}[/_.]?\s?|.", re.DOTALL)
_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?")
_LONGEST_NAME = 2_000
# A label leaves the name's beginning only for a part that tells this many times as much.
_WORTH_MOVING = 2


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listing_key(name: str) -> tuple[int, float, list[str | int]]:
    """Numbers by their value, and then text, in which runs of digits count as numbers."""
    if _NUMBER.fullmatch(name):
        return 0, float(name), []
    pieces = re.split(r"(\d{1,30})", name.casefold())
    return 1, 0, [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


class Labels:
    """For each length, labels that differ among the given names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._words = {name: _WORD.findall(name[:_LONGEST_NAME]) for name in sorted(set(names))}
        self._users = Counter(word for words in self._words.values() for word in set(words))
        self._by_length: dict[int, dict[str, str]] = {}

    def of(self, name: str, length: int) -> str:
        if length not in self._by_length:
            self._by_length[length] = self._distinct(length)
        return self._by_length[length].get(name) or clip(name, length)

    @cached_property
    def _forks(self) -> dict[str, int]:
        """For each name, the first of its words at which it has parted from every other."""
        forks = dict.fromkeys(self._words, 0)
        for pair in pairwise(sorted(self._words, key=self._words.__getitem__)):
            for name in pair:
                forks[name] = max(forks[name], min(self._shared(pair), len(self._words[name]) - 1))
        return forks

    def _shared(self, names: Sequence[str]) -> int:
        """The number of words with which all these names begin."""
        columns = zip(*(self._words[name] for name in names), strict=False)
        return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))

    def _distinct(self, length: int) -> dict[str, str]:
        labels = {name: self._telling_part(name, length) for name in self._words}
        for names in _alike(labels):
            fork = self._shared(names)
            for name in names:
                if len(name) > length:
                    word = "".join(self._words[name][fork : fork + 1]).strip()
                    rest = self._telling_part(name, length - len(word) - 2)
                    labels[name] = f"{'…' if fork else ''}{word}…{rest.removeprefix('…')}"
        for names in _alike(labels):
            for number, name in enumerate(names, 1):
                labels[name] = f"{clip(labels[name], length - 4)} ({number})"
        return labels

    def _telling_part(self, name: str, length: int) -> str:
        """Of the stretches that hold the name's fork, the one with most of its rare words."""
        if len(name) <= length:
            return name
        words, fork = self._words[name], self._forks[name]
        starts = list(accumulate(map(len, words), initial=0))

        def rarity(first: int) -> float:
            inside = takewhile(lambda at: starts[at + 1] - starts[first] < length, range(first, len(words)))
            return sum(len(words[at]) / self._users[words[at]] for at in inside) * (1 if first else _WORTH_MOVING)

        near = (first for first in range(fork + 1) if starts[fork + 1] - starts[first] < length - 1)
        first = max((first for first in near if not first or words[first][0].isalnum()), key=rarity, default=fork)
        return clip(("…" if first else "") + name[starts[first] : starts[first] + length + 1], length)


def _alike(labels: dict[str, str]) -> list[list[str]]:
    """The sets of names that have one label."""
    names: dict[str, list[str]] = {}
    for name, label in labels.items():
        names.setdefault(label, []).append(name)
    return [each for each in names.values() if len(each) > 1]
