"""Amounts of memory, as users type and read them."""

import re
from fractions import Fraction

from epimine.errors import EpimineError

_PREFIXES = "kMGT"
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE | re.ASCII)


def parse_size(value: str | int, option: str) -> int:
    """Bytes. `2GB` and `2G` count in thousands, `2GiB` in 1,024s, and a bare number in bytes."""
    match = _SIZE.fullmatch(str(value).strip())
    if match:
        power = _PREFIXES.lower().index(match[2].lower()) + 1 if match[2] else 0
        if size := int(Fraction(match[1]) * (1024 if match[3] else 1000) ** power):
            return size
    raise EpimineError(f"{option} {value!r} is not an amount of memory. Give one such as 500MB, 2GB or 1.5GiB.")


def describe_size(size: int) -> str:
    """Bytes to three digits, in a form that `parse_size` reads."""
    rounded = int(float(f"{size:.3g}"))
    power = min((len(str(rounded)) - 1) // 3, len(_PREFIXES))
    return f"{rounded / 1000**power:.15g} {_PREFIXES[power - 1] if power else ''}B"
