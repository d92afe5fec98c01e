"""What a stream counter counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from epimine.episodes import Shape, parse_all
from epimine.episodes.tree import quote
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration, parse_duration

MAX_SIZE = 10_000
DEFAULT_SIZE = 3
# To merge, a counter needs every stretch of a tracked episode, and their number is quadratic in its size.
MAX_MERGED_SIZE = 20
NANOSECONDS = 10**9
LATEST = 2**63 - 1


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

    @cached_property
    def timed(self) -> bool:
        return any(limit and limit.timed for limit in (self.max_gap, self.last))

    @cached_property
    def span(self) -> Limit | None:
        """How far an occurrence can stretch under the gap limit."""
        return self.max_gap and self.max_gap._replace(length=min(self.max_gap.length * (self.max_size - 1), LATEST))

    @property
    def mergeable(self) -> bool:
        return not (self.max_gap or self.last or (self.episodes and self.max_size > MAX_MERGED_SIZE))

    def require_mergeable(self, purpose: str) -> None:
        if not self.mergeable:
            raise EpimineError(
                f"{purpose} works without --max-gap and --last only, and for an --episode of at most "
                f"{MAX_MERGED_SIZE} steps."
            )

    def check_tokens(self, tokens: str | None) -> None:
        """Refuse an episode with a step that no token can equal."""
        if tokens == "dna":
            raise EpimineError("`stream` does not take --tokens dna. Give --tokens chars.")
        if tokens not in ("chars", "words"):
            return
        for episode in self.episodes:
            steps = list("".join(episode)) if tokens == "chars" else " ".join(episode).split()
            if len(steps) > len(episode):
                raise EpimineError(
                    f"With --tokens {tokens}, each step of an --episode is a single token. "
                    f"Did you mean '{' -> '.join(map(quote, steps))}'?"
                )

    def differences(self, other: "Plan") -> list[str]:
        """The options in which two plans differ."""
        flags = "--max-size", "--max-gap", "--last", "--episode", "--approximate or its --memory"
        fields = zip(flags, self.__dataclass_fields__, strict=True)
        return [flag for flag, name in fields if getattr(self, name) != getattr(other, name)]


def steps_of(text: Any) -> tuple[str, ...]:
    (episode,) = parse_all([text])
    if any(step.shape is not Shape.EVENT for step in episode.steps):
        raise EpimineError(f"A stream has plain sequences only, such as 'A -> B'. For {episode}, use `count`.")
    return episode.types
