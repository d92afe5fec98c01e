"""The options that choose episodes: the keywords of `mine` and `rules`, and their flags.

The command line's help imports this module, so it must stay free of NumPy.
"""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, fields
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Annotated, Any, Literal, get_args, get_origin

from epimine.errors import EpimineError, exact_share, one_of, whole_number, yes_or_no
from epimine.keywords import declare_options, flag_of

DEFAULT_MAX_RESULTS = 5_000_000

Kind = Literal["serial", "parallel", "composite"]
Keep = Literal["all", "closed", "maximal"]
Share = float | str | Decimal | Fraction
TypeNames = str | Iterable[str]


def _type_name(value: Any, option: str) -> str:
    if not isinstance(value, str | Integral) or isinstance(value, bool) or not str(value).strip():
        raise EpimineError(f"{option} takes the name of one type, not {value!r}.")
    return unicodedata.normalize("NFC", str(value))


def _type_names(values: Any, option: str) -> tuple[str, ...]:
    if values is None:
        return ()
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return tuple(dict.fromkeys(_type_name(value, option) for value in (values if several else [values])))


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Which episodes to find.

    Parameters
    ----------
    kind
        Sequences (A -> B), sets ({A, B}), or any nesting of both.
    min_support
        Keep the episodes with at least this support.
    min_frequency
        Keep the episodes with at least this frequency, from 0 to 1.
    top
        Keep the first rows only. Without a threshold the default is 50.
    min_size
        The fewest events in an episode.
    max_size
        The most events in an episode.
    simultaneous
        Let a step be several types at one tick: A & B.
    repeats
        Whether a type may occur twice in an episode.
    include
        A type that every episode must have. Repeat it for more.
    exclude
        A type that no episode may have. Repeat it for more.
    starts_with
        A type that the first step must have.
    ends_with
        A type that the last step must have.
    keep
        Drop an episode if a more specific one has the same support (closed), or if there is any (maximal).
    max_results
        Stop with an error when the answer grows larger than this.
    """

    # Unless it is a choice or a Boolean, each option is annotated with the function that checks a user's value.
    kind: Kind = "serial"
    min_support: Annotated[int | None, whole_number] = None
    min_frequency: Annotated[Fraction | None, exact_share] = None
    top: Annotated[int | None, whole_number] = None
    min_size: Annotated[int, whole_number] = 1
    max_size: Annotated[int | None, whole_number] = None
    simultaneous: bool = False
    repeats: bool = True
    include: Annotated[tuple[str, ...], _type_names] = ()
    exclude: Annotated[tuple[str, ...], _type_names] = ()
    starts_with: Annotated[str | None, _type_name] = None
    ends_with: Annotated[str | None, _type_name] = None
    keep: Keep = "all"
    max_results: Annotated[int, whole_number] = DEFAULT_MAX_RESULTS


declare_options(SearchOptions)


def checked_options(given: dict[str, Any]) -> dict[str, Any]:
    """The values that a user gave, each checked and converted. Those that are None here and by default are left out."""
    checked = {}
    for option in fields(SearchOptions):
        if option.name not in given or (given[option.name] is None and option.default is None):
            continue
        value, flag = given[option.name], flag_of(option.name)
        if option.type is bool:
            checked[option.name] = yes_or_no(value, option.name)
        elif get_origin(option.type) is Literal:
            checked[option.name] = one_of(value, flag, get_args(option.type))
        else:
            _, check = get_args(option.type)
            checked[option.name] = check(value, flag)
    return checked
