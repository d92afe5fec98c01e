"""The episode tree. Its constructors give the canonical form, so equal episodes have equal text."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

# Written so that both Python's and Polars' regular expressions read it alike.
NEEDS_QUOTES = r'[{},&"\x00-\x1f\x7f-\x9f]|->|^[ =+@-]| $|^$'
_NEEDS_QUOTES = re.compile(NEEDS_QUOTES)
_CONTROLS_THAT_JSON_KEEPS = re.compile("[\x7f-\x9f]")


class Shape(Enum):
    EVENT = "event"
    SERIAL = "serial"
    PARALLEL = "parallel"
    SIMULTANEOUS = "simultaneous"


@dataclass(frozen=True, slots=True, order=True, repr=False)
class Episode:
    """An event type, or a serial, parallel or simultaneous composition. Make one with `epimine.parse`."""

    text: str
    shape: Shape = field(compare=False)
    size: int = field(compare=False)
    parts: tuple["Episode", ...] = field(default=(), compare=False)
    name: str = field(default="", compare=False)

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
        """The type of each event, in the order of the text, repeats included."""
        if self.shape is Shape.EVENT:
            return (self.name,)
        return tuple(name for part in self.parts for name in part.types)

    @property
    def steps(self) -> tuple["Episode", ...]:
        """The parts of a serial episode; any other episode is its own single step."""
        return self.parts if self.shape is Shape.SERIAL else (self,)

    @property
    def is_flat_serial(self) -> bool:
        """Whether every step is one type or a set of simultaneous types."""
        return all(step.shape in (Shape.EVENT, Shape.SIMULTANEOUS) for step in self.steps)

    @property
    def has_simultaneous(self) -> bool:
        return self.shape is Shape.SIMULTANEOUS or any(part.has_simultaneous for part in self.parts)


def quote(name: str) -> str:
    """A type as the notation writes it: bare, or a JSON string if it could pass for notation or a formula."""
    if not _NEEDS_QUOTES.search(name):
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


def flattened(shape: Shape, parts: Iterable[Episode]) -> list[Episode]:
    """The parts, with those of this shape replaced by their own."""
    return [inner for part in parts for inner in (part.parts if part.shape is shape else (part,))]


def compose(shape: Shape, parts: Iterable[Episode]) -> Episode:
    """The canonical composition of one or more parts."""
    flat = flattened(shape, parts)
    if shape is not Shape.SERIAL:
        flat = sorted(set(flat))
    if len(flat) == 1:
        return flat[0]
    opening, separator, closing = PUNCTUATION[shape]
    text = opening + separator.join(part.text for part in flat) + closing
    return Episode(text, shape, sum(part.size for part in flat), tuple(flat))


PUNCTUATION = {
    Shape.SERIAL: ("", " -> ", ""),
    Shape.PARALLEL: ("{", ", ", "}"),
    Shape.SIMULTANEOUS: ("", " & ", ""),
}
