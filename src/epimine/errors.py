"""The one exception that a user's mistake raises, and the checks that every option shares."""

import operator
import re
from collections.abc import Sequence
from difflib import get_close_matches
from fractions import Fraction
from numbers import Integral
from typing import Any

from epimine.keywords import for_reader


class EpimineError(Exception):
    """Bad input or an impossible request. The message gives the cause and the mend.

    Examples
    --------
    >>> try:
    ...     epimine.read("nothing.csv")
    ... except epimine.EpimineError as error:
    ...     print(error)
    There is no file nothing.csv.
    """

    def __str__(self) -> str:
        return for_reader(super().__str__())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


def whole_number(value: Any, option: str, least: int = 1) -> int:
    """`value` as an int, refused unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EpimineError(f"{option} must be a whole number of at least {least}, not {value!r}.")
    return operator.index(value)


def yes_or_no(value: Any, option: str) -> bool:
    """`value` as a bool, refused unless it is one: the text "false" is true to Python."""
    if str(value) not in ("True", "False", "1", "0") or isinstance(value, str):
        raise EpimineError(f"{option} must be True or False, not {value!r}.")
    return bool(value)


def one_of(value: Any, option: str, choices: Sequence[str]) -> Any:
    """`value`, refused unless it is among `choices`."""
    if value not in choices:
        raise EpimineError(f"{option} must be one of {', '.join(choices)}; not {value!r}.")
    return value


def did_you_mean(name: str, known: Sequence[str]) -> str:
    """A sentence that names the known name most like `name`, in any letter case; empty if none is."""
    by_key = {other.casefold(): other for other in known[:5000]}
    return "".join(f" Did you mean {by_key[key]!r}?" for key in get_close_matches(name.casefold(), by_key, n=1))


def exact_share(value: Any, option: str) -> Fraction:
    """A number from 0 to 1, as the exact decimal that it prints as: 0.1 is one tenth."""
    is_number = re.fullmatch(r"(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][+-]?\d{1,3})?|\d{1,99}/[1-9]\d{0,99}", str(value))
    if not is_number or Fraction(str(value)) > 1:
        raise EpimineError(f"{option} must be a number from 0 to 1, such as 0.05; not {value!r}.")
    return Fraction(str(value))
