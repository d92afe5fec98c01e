"""The episode tree. Its constructors give the canonical form, so equal episodes have equal text."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction

from epimine.runtime.durations import describe_duration

# Written so that both Python's and Polars' regular expressions read it alike.
NEEDS_QUOTES = r'[{},&|"\x00-\x1f\x7f-\x9f]|->|-\[|^[ !=+@-]| $|^\*?$'
_NEEDS_QUOTES = re.compile(NEEDS_QUOTES)
_CONTROLS_THAT_JSON_KEEPS = re.compile("[\x7f-\x9f]")


class Shape(Enum):
    EVENT = "event"
    SERIAL = "serial"
    PARALLEL = "parallel"
    SIMULTANEOUS = "simultaneous"
    ALTERNATIVES = "alternatives"


@dataclass(frozen=True, slots=True)
class Bounds:
    """Inclusive limits on a delay: in seconds if they have a unit, else in the numbers that the log's times are."""

    least: Fraction = Fraction(0)
    most: Fraction | None = None
    has_unit: bool = False

    @property
    def text(self) -> str:
        least = describe_duration(self.least, self.has_unit) if self.least else ""
        return f"{least}..{'' if self.most is None else describe_duration(self.most, self.has_unit)}"


@dataclass(frozen=True, slots=True)
class Link:
    """What a pattern asks of the time between two steps, before its first step or after its last."""

    bounds: Bounds | None = None
    absent: frozenset[str] = frozenset()  # the types that must not occur
    all_absent: bool = False  # `!*`

    @property
    def has_absence(self) -> bool:
        return bool(self.absent) or self.all_absent

    @property
    def absences(self) -> list[str]:
        """The text of each absence, in order."""
        names = [*map(quote, self.absent), "*"] if self.all_absent else map(quote, self.absent)
        return [f"!{name}" for name in sorted(names)]

    @property
    def arrow(self) -> str:
        return " -> " if self.bounds is None else f" -[{self.bounds.text}]-> "


PLAIN_LINK = Link()


@dataclass(frozen=True, slots=True, order=True, repr=False)
class Episode:
    """An event type, a composition of episodes, or a pattern. Make one with `epimine.parse`.

    Examples
    --------
    >>> episode = epimine.parse("Order -> Card | Cash -[..60m]-> !Refund")
    >>> episode.text, episode.size, [step.text for step in episode.steps]
    ('Order -> Card | Cash -[..1h]-> !Refund', 2, ['Order', 'Card | Cash'])
    """

    text: str
    shape: Shape = field(compare=False)
    size: int = field(compare=False)
    parts: tuple["Episode", ...] = field(default=(), compare=False)
    name: str = field(default="", compare=False)
    # The link before each step, and the one after the last. Empty unless some link has bounds or an absence.
    links: tuple[Link, ...] = field(default=(), compare=False)
    # Pieces of the typed text that were read as a pattern's marks, but could have been meant as one type.
    unquoted: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Episode({self.text!r})"

    def _repr_svg_(self) -> str:
        """In a notebook an episode displays as its diagram."""
        from epimine.episodes.diagram import diagram

        return diagram(self)

    @property
    def types(self) -> tuple[str, ...]:
        """The types that the steps name, in the order of the text, repeats included."""
        if self.shape is Shape.EVENT:
            return (self.name,)
        return tuple(name for part in self.parts for name in part.types)

    @property
    def named_types(self) -> tuple[str, ...]:
        """The types of the steps, and then those of the absences."""
        return (*self.types, *(name for link in self.links for name in sorted(link.absent)))

    @property
    def steps(self) -> tuple["Episode", ...]:
        """The parts of a serial episode; any other episode is its own single step."""
        return self.parts if self.shape is Shape.SERIAL else (self,)

    @property
    def is_flat_serial(self) -> bool:
        """Whether every step happens at one instant: it is a type, simultaneous types or alternatives."""
        return all(step.shape is not Shape.PARALLEL for step in self.steps)

    @property
    def is_pattern(self) -> bool:
        """Whether it has alternatives, bounds or an absence."""
        return bool(self.links) or any(step.shape is Shape.ALTERNATIVES for step in self.steps)

    @property
    def all_links(self) -> tuple[Link, ...]:
        """As `links`, but never empty."""
        return self.links or (PLAIN_LINK,) * (len(self.steps) + 1)

    @property
    def ends_with_absence(self) -> bool:
        return bool(self.links) and self.links[-1].has_absence

    def prefix(self, steps: int) -> "Episode":
        """Its first steps, with the links that lead to them."""
        return pattern(self.steps[:steps], [*self.all_links[:steps], PLAIN_LINK])

    @property
    def has_simultaneous(self) -> bool:
        return self.shape is Shape.SIMULTANEOUS or any(part.has_simultaneous for part in self.parts)


def quote(name: str) -> str:
    """A type as the notation writes it: bare, or a JSON string if it could pass for notation or a formula."""
    if name.isalnum() or not _NEEDS_QUOTES.search(name):  # the first test is several times quicker
        return name
    return _CONTROLS_THAT_JSON_KEEPS.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(name, ensure_ascii=False))


def event(name: str) -> Episode:
    return Episode(quote(name), Shape.EVENT, 1, name=name)


def serial(parts: Iterable[Episode]) -> Episode:
    return compose(Shape.SERIAL, parts)


def parallel(parts: Iterable[Episode]) -> Episode:
    return compose(Shape.PARALLEL, parts)


def simultaneous(parts: Iterable[Episode]) -> Episode:
    return compose(Shape.SIMULTANEOUS, parts)


def pattern(steps: Sequence[Episode], links: Sequence[Link]) -> Episode:
    """The flat steps in order, with a link before each and one after the last."""
    if all(link == PLAIN_LINK for link in links):
        return serial(steps)
    text = " -> ".join(links[0].absences) + links[0].arrow if links[0].has_absence else ""
    text += steps[0].text
    for link, step in zip(links[1:-1], steps[1:], strict=True):
        text = " -> ".join([text, *link.absences]) + link.arrow + step.text
    if links[-1].has_absence:
        text += links[-1].arrow + " -> ".join(links[-1].absences)
    return Episode(text, Shape.SERIAL, sum(step.size for step in steps), tuple(steps), links=tuple(links))


def flattened(shape: Shape, parts: Iterable[Episode]) -> list[Episode]:
    """The parts, with those of this shape replaced by their own."""
    return [inner for part in parts for inner in (part.parts if part.shape is shape else (part,))]


def compose(shape: Shape, parts: Iterable[Episode]) -> Episode:
    """The canonical composition of one or more parts, which have no links."""
    flat = flattened(shape, parts)
    if shape is not Shape.SERIAL:
        flat = sorted(set(flat))
    if len(flat) == 1:
        return flat[0]
    opening, separator, closing = PUNCTUATION[shape]
    text = opening + separator.join(part.text for part in flat) + closing
    return Episode(text, shape, 1 if shape is Shape.ALTERNATIVES else sum(part.size for part in flat), tuple(flat))


PUNCTUATION = {
    Shape.SERIAL: ("", " -> ", ""),
    Shape.PARALLEL: ("{", ", ", "}"),
    Shape.SIMULTANEOUS: ("", " & ", ""),
    Shape.ALTERNATIVES: ("", " | ", ""),
}
