"""Which episodes a user asks for, checked once."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any

from epimine.counting.scope import Scope
from epimine.errors import EpimineError, did_you_mean, exact_share, one_of, whole_number, yes_or_no
from epimine.log.eventlog import Ties
from epimine.runtime.messages import warn

DEFAULT_TOP = 50
DEFAULT_MAX_RESULTS = 5_000_000
ANY_SIZE = 2**31 - 1

Share = float | str | Decimal | Fraction
Names = str | Iterable[str]


@dataclass(frozen=True)
class Query:
    kind: str = "serial"
    simultaneous: bool = False
    min_support: int = 1
    min_frequency: Fraction = Fraction(0)
    top: int | None = None
    min_size: int = 1
    max_size: int = ANY_SIZE
    repeats: bool = True
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    starts_with: str | None = None
    ends_with: str | None = None
    keep: str = "all"
    max_results: int = DEFAULT_MAX_RESULTS

    @classmethod
    def of(
        cls,
        *,
        kind: str = "serial",
        simultaneous: bool = False,
        min_support: int | None = None,
        min_frequency: Share | None = None,
        top: int | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        repeats: bool = True,
        include: Names | None = None,
        exclude: Names | None = None,
        starts_with: str | None = None,
        ends_with: str | None = None,
        keep: str = "all",
        max_results: int = DEFAULT_MAX_RESULTS,
    ) -> "Query":
        """The query that a user's options ask for, or the reason why there is none."""
        has_threshold = min_support is not None or min_frequency is not None
        if keep == "maximal" and not has_threshold:
            raise EpimineError(
                "--keep maximal needs a threshold to be maximal at: add --min-support or --min-frequency."
            )
        query = cls(
            one_of(kind, "--kind", ("serial", "parallel", "composite")),
            yes_or_no(simultaneous, "simultaneous"),
            1 if min_support is None else whole_number(min_support, "--min-support"),
            Fraction(0) if min_frequency is None else exact_share(min_frequency, "--min-frequency"),
            whole_number(top, "--top") if top is not None else None if has_threshold else DEFAULT_TOP,
            min(whole_number(min_size, "--min-size"), ANY_SIZE),
            ANY_SIZE if max_size is None else min(whole_number(max_size, "--max-size"), ANY_SIZE),
            yes_or_no(repeats, "repeats"),
            _names(include, "--include"),
            _names(exclude, "--exclude"),
            None if starts_with is None else _name(starts_with, "--starts-with"),
            None if ends_with is None else _name(ends_with, "--ends-with"),
            one_of(keep, "--keep", ("all", "closed", "maximal")),
            whole_number(max_results, "--max-results"),
        )
        query._check_itself()
        return query

    def _check_itself(self) -> None:
        if self.min_size > self.max_size:
            raise EpimineError(f"--min-size {self.min_size} is larger than --max-size {self.max_size}.")
        if self.simultaneous and self.kind != "serial":
            raise EpimineError(
                f"--simultaneous adds steps to serial episodes, so it does not go with --kind {self.kind}."
            )
        if (self.starts_with or self.ends_with) and self.kind != "serial":
            raise EpimineError(
                f"--starts-with and --ends-with need a first and a last step, which --kind {self.kind} may lack. "
                "Use --include, or --kind serial."
            )
        for name in set(self.needed) & set(self.exclude):
            raise EpimineError(f"The type {name!r} is both asked for and ruled out by --exclude.")

    def check(self, scope: Scope, ties: Ties, type_names: Sequence[str]) -> None:
        """Refuse what has no meaning in this scope."""
        if self.kind != "serial" and scope.measure in ("minimal", "head"):
            raise EpimineError(
                f"--measure {scope.measure} mines serial episodes only: under it an episode can be more frequent than "
                f"its parts. With --kind {self.kind}, use windows, disjoint or groups."
            )
        if self.kind != "serial" and scope.has_gaps:
            raise EpimineError(f"--min-gap and --max-gap lie between serial steps, which --kind {self.kind} may lack.")
        if self.simultaneous and ties == "row-order":
            raise EpimineError(
                "--simultaneous needs simultaneous events, and --ties row-order has none. Leave out either."
            )
        warn_of_absent((*self.needed, *self.exclude), type_names)

    @property
    def needed(self) -> tuple[str, ...]:
        """The types that every episode of the answer contains."""
        return tuple(dict.fromkeys(name for name in (*self.include, self.starts_with, self.ends_with) if name))

    def least_support(self, divisor: int) -> int:
        return max(self.min_support, math.ceil(self.min_frequency * divisor))


def warn_of_absent(names: Iterable[str], type_names: Sequence[str]) -> None:
    """A type that the log lacks gives a true answer, but is more often a slip of the keys."""
    if absent := set(names).difference(type_names):
        name = min(absent)
        others = f", nor {len(absent) - 1} more of those named" if len(absent) > 1 else ""
        warn(f"The log has no type {name!r}{others}.{did_you_mean(name, type_names)}")


def _name(value: Any, option: str) -> str:
    if not isinstance(value, str | Integral) or isinstance(value, bool) or not str(value).strip():
        raise EpimineError(f"{option} takes the name of one type, not {value!r}.")
    return unicodedata.normalize("NFC", str(value))


def _names(values: Any, option: str) -> tuple[str, ...]:
    if values is None:
        return ()
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return tuple(dict.fromkeys(_name(value, option) for value in (values if several else [values])))
