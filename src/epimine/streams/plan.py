"""What a stream counter counts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

from epimine.episodes import Shape, parse_all
from epimine.episodes.tree import quote
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration
from epimine.runtime.durations import parse_duration

MAX_SIZE = 10_000
DEFAULT_SIZE = 3
# To merge, a counter needs every stretch of a tracked episode, and their number is quadratic in its size.
MAX_MERGED_SIZE = 20
NANOSECONDS = 10**9
LATEST = 2**63 - 1
COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
# Every item is also of this type, where given episodes need the total of all sequences. No real text has the character.
ANY_TYPE = "\ufdd2"
_FLAGS = {
    "max_size": "--max-size",
    "max_gap": "--max-gap",
    "last": "--last",
    "episodes": "--episode",
    "approximate_in": "--approximate or its --memory",
    "per_group": "--per-group",
    "both_strands": "--both-strands",
    "has_totals": "--score or --against for its --episode",
}


class Limit(NamedTuple):
    """A gap limit or a window: a number of items of one group, or of nanoseconds."""

    length: int
    timed: bool

    @classmethod
    def of(cls, value: Duration | None, option: str, least_time: int) -> "Limit | None":
        if value is None or str(value).strip().lower() == "inf":
            return None
        length, timed = parse_duration(value, option)
        length *= NANOSECONDS if timed else 1
        if length.denominator != 1 or length < (least_time if timed else 1):
            raise EpimineError(
                f"{option} must be a whole number of items, at least 1, or a duration such as 30s; not {value!r}."
            )
        return cls(min(int(length), LATEST), timed)


@dataclass(frozen=True)
class Plan:
    """Two counters with equal plans count the same things."""

    max_size: int
    max_gap: Limit | None
    last: Limit | None
    episodes: tuple[tuple[str, ...], ...]  # empty to count every sequence
    approximate_in: int | None  # bytes
    per_group: bool = False
    both_strands: bool = False
    has_totals: bool = False  # whether it counts, beside given episodes, all sequences of their sizes together

    @classmethod
    def of(
        cls, max_size: int | None, max_gap: Any, last: Any, episode: Any, approximate: bool, memory: int | None
    ) -> "Plan":
        episodes = () if episode is None else tuple(sorted({steps_of(each) for each in parse_all(episode)}))
        if episode is not None and not episodes:
            raise EpimineError("The list of episodes is empty. Name one, or leave --episode out to count them all.")
        longest = max(map(len, episodes), default=0)
        size = longest or DEFAULT_SIZE if max_size is None else whole_number(max_size, "--max-size")
        if size < longest:
            raise EpimineError(f"An --episode has {longest} steps, more than --max-size {size}. Leave --max-size out.")
        if size > MAX_SIZE:
            raise EpimineError(f"--max-size and the size of an --episode are limited to {MAX_SIZE:,}, not {size:,}.")
        gap = Limit.of(max_gap, "--max-gap", least_time=0)
        if approximate and (gap is None or memory is None or episodes):
            raise EpimineError("--approximate needs --max-gap and --memory, and counts all sequences: no --episode.")
        return cls(longest or size, gap, Limit.of(last, "--last", 1), episodes, memory if approximate else None)

    def with_results(self, per_group: bool, both_strands: bool, shares: bool) -> "Plan":
        """The plan that can also give these results."""
        if self.approximate_in and (per_group or both_strands or shares):
            raise EpimineError(
                "--approximate gives bounds, so it takes none of --score, --against, --per-group and --both-strands."
            )
        has_totals = bool(self.episodes) and (per_group or shares)
        plan = replace(self, per_group=per_group, both_strands=both_strands, has_totals=has_totals)
        plan.check_bases(chain.from_iterable(self.episodes))
        return plan

    @property
    def adjacent(self) -> bool:
        return self.max_gap == Limit(1, timed=False)

    @property
    def has_fixed_types(self) -> bool:
        return bool(self.episodes) and not self.per_group

    def strands_of(self, steps: tuple[str, ...]) -> list[tuple[str, ...]]:
        """The sequences whose occurrences in the input are those of this one."""
        if not self.both_strands:
            return [steps]
        return [steps, tuple(COMPLEMENTS.get(step, step) for step in reversed(steps))]

    @cached_property
    def tracked(self) -> list[tuple[str, ...]]:
        """The sequences that are counted, with their prefixes, for the sake of given episodes."""
        sequences = [strand for episode in self.episodes for strand in self.strands_of(episode)]
        if self.mergeable:
            sequences = [sequence[start:] for sequence in sequences for start in range(len(sequence))]
        if self.has_totals:
            sequences += [*((step,) for step in sorted(set(chain(*sequences)))), (ANY_TYPE,) * self.max_size]
        return sequences

    @cached_property
    def tracked_types(self) -> list[str]:
        return sorted(set(chain.from_iterable(self.tracked)))

    @cached_property
    def timed(self) -> bool:
        return any(limit and limit.timed for limit in (self.max_gap, self.last))

    @cached_property
    def span(self) -> Limit | None:
        """How far an occurrence can stretch under the gap limit."""
        return self.max_gap and self.max_gap._replace(length=min(self.max_gap.length * (self.max_size - 1), LATEST))

    @property
    def mergeable(self) -> bool:
        """Whether two counters can be merged even if they share a group."""
        return not (self.max_gap or self.last or (self.episodes and self.max_size > MAX_MERGED_SIZE))

    def check_bases(self, types: Iterable[str]) -> None:
        if self.both_strands and (others := set(types) - COMPLEMENTS.keys()):
            raise EpimineError(f"--both-strands counts the bases A, C, G and T only, not {min(others)!r}.")

    def check_tokens(self, tokens: str | None) -> None:
        """Refuse an episode with a step that no token can equal."""
        if self.both_strands and tokens != "dna":
            raise EpimineError("--both-strands needs --tokens dna.")
        if self.timed and tokens == "dna":
            raise EpimineError("With --tokens dna, --max-gap and --last count positions. Leave the unit out.")
        if tokens not in ("chars", "words", "dna"):
            return
        for episode in self.episodes:
            steps = " ".join(episode).split() if tokens == "words" else list("".join(episode))
            if tokens == "dna":
                steps = [step.upper().replace("U", "T") for step in steps]
                if others := set(steps) - COMPLEMENTS.keys():
                    raise EpimineError(
                        f"With --tokens dna, the steps of an --episode are A, C, G and T, not {min(others)!r}. "
                        "For a motif with spaces in it, use `count`."
                    )
            if len(steps) > len(episode) or (tokens == "dna" and tuple(steps) != episode):
                raise EpimineError(
                    f"With --tokens {tokens}, each step of an --episode is a single token. "
                    f"Did you mean '{' -> '.join(map(quote, steps))}'?"
                )

    def differences(self, other: "Plan", among: Iterable[str] = _FLAGS) -> list[str]:
        """The options in which two plans differ, of all or of those with the given fields."""
        differing = [name for name in among if getattr(self, name) != getattr(other, name)]
        if "episodes" in differing or "per_group" in differing:  # from which the totals follow
            differing = [name for name in differing if name != "has_totals"]
        return [_FLAGS[name] for name in differing]

    def require_shares(self, whose: str) -> None:
        if self.approximate_in:
            raise EpimineError(f"{whose} is approximate, and --score and --against need exact counts.")
        if self.episodes and not self.has_totals:
            raise EpimineError(
                f"{whose} has counted its --episode alone, and so knows no shares. Count it again with --score."
            )

    def require_comparable(self, other: "Plan") -> None:
        """Refuse a counter for `--against` that lacks these sequences, or counts them in another way."""
        other.require_shares("The counter of --against")
        differing = self.differences(other, ["max_gap", "both_strands"])
        if other.episodes and not (self.episodes and set(self.episodes) <= set(other.episodes)):
            differing.append("--episode")
        elif other.max_size < self.max_size:
            differing.append("--max-size")
        if differing:
            raise EpimineError(
                f"The counter of --against was made with another {' and '.join(differing)}. Give the same to both."
            )


def steps_of(episode: Any) -> tuple[str, ...]:
    """A counter may be asked for one text so often that parsing it would be much of the work."""
    return _remembered_steps(episode) if isinstance(episode, str) else _steps(episode)


@lru_cache(maxsize=256)
def _remembered_steps(text: str) -> tuple[str, ...]:
    return _steps(text)


def _steps(text: Any) -> tuple[str, ...]:
    (episode,) = parse_all([text])
    if episode.is_pattern:
        raise EpimineError(
            f"A stream has no patterns, and {episode} is one: use `count`. "
            "If a type holds | or -[, or begins with !, put double quotes round it."
        )
    if any(step.shape is not Shape.EVENT for step in episode.steps):
        raise EpimineError(f"A stream has plain sequences only, such as 'A -> B'. For {episode}, use `count`.")
    return episode.types
