"""Which episodes a user asks for, checked once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from epimine.counting.measures import MEASURES
from epimine.counting.scope import Scope, no_simultaneous_events
from epimine.errors import EpimineError, did_you_mean
from epimine.log.options import Ties
from epimine.runtime.messages import warn
from epimine.search.options import SearchOptions, checked_options

DEFAULT_TOP = 50
ANY_SIZE = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Query(SearchOptions):
    """Search options after their checks. A limit that is not set is here one that every episode meets."""

    min_support: int = 1
    min_frequency: Fraction = Fraction(0)
    max_size: int = ANY_SIZE

    @classmethod
    def of(cls, **given: Any) -> "Query":
        """The query that a user's options ask for, or the reason why there is none."""
        options = checked_options(given)
        if "min_support" not in options and "min_frequency" not in options:
            if options.get("keep") == "maximal":
                raise EpimineError(
                    "--keep maximal needs a threshold to be maximal at: add --min-support or --min-frequency."
                )
            options.setdefault("top", DEFAULT_TOP)
        query = cls(**options)
        query = replace(query, min_size=min(query.min_size, ANY_SIZE), max_size=min(query.max_size, ANY_SIZE))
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
        if both := set(self.needed) & set(self.exclude):
            raise EpimineError(f"The type {min(both)!r} is both asked for and ruled out by --exclude.")

    def check(self, scope: Scope, ties: Ties) -> None:
        """Refuse what has no meaning in this scope."""
        if self.kind != "serial" and not scope.measure.monotone:
            *others, last = (name for name, measure in MEASURES.items() if measure.monotone)
            raise EpimineError(
                f"--measure {scope.measure.name} mines serial episodes only: under it an episode can be more frequent "
                f"than its parts. With --kind {self.kind}, use {', '.join(others)} or {last}."
            )
        if self.kind != "serial" and scope.has_gaps:
            raise EpimineError(f"--min-gap and --max-gap lie between serial steps, which --kind {self.kind} may lack.")
        if self.simultaneous and ties == "row-order":
            raise no_simultaneous_events("--simultaneous")

    @property
    def needed(self) -> tuple[str, ...]:
        """The types that every episode of the answer contains."""
        return tuple(dict.fromkeys(name for name in (*self.include, self.starts_with, self.ends_with) if name))

    @property
    def uses_top_k(self) -> bool:
        """Whether the search need list only the first rows. Which episodes are maximal depends on all the others."""
        return self.top is not None and self.keep != "maximal"

    def least_support(self, divisor: int) -> int:
        return max(self.min_support, math.ceil(self.min_frequency * divisor))


def warn_of_absent(names: Iterable[str], type_names: Sequence[str]) -> None:
    """A type that the log lacks gives a true answer, but is more often a typing mistake."""
    named = set(names)
    if named and (absent := named.difference(type_names)):  # a log may have very many types
        name = min(absent)
        others = f", nor {len(absent) - 1} more of those named" if len(absent) > 1 else ""
        warn(f"The log has no type {name!r}{others}.{did_you_mean(name, type_names)}")
