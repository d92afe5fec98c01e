"""The one exception that a user's mistake raises, and the checks that every option shares."""

import operator
from collections.abc import Sequence
from typing import Any


class EpimineError(Exception):
    """Bad input or an impossible request. The message gives the cause and the mend."""


def whole_number(value: Any, option: str, least: int = 1) -> int:
    """`value` as an int, refused unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise EpimineError(f"{option} must be a whole number of at least {least}, not {value!r}.")
    return operator.index(value)


def one_of(value: Any, option: str, choices: Sequence[str]) -> Any:
    """`value`, refused unless it is among `choices`."""
    if value not in choices:
        raise EpimineError(f"{option} must be one of {', '.join(choices)}; not {value!r}.")
    return value
