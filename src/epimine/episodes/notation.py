"""Parsing the episode notation: `A -> {B, C} -> D & E`."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NoReturn

from epimine.episodes.tree import Episode, Shape, compose, event, flattened, serial
from epimine.errors import EpimineError
from epimine.runtime.messages import warn

MAX_NESTING = 50

_BLANKS = " \t\r\n"
_TOKEN = re.compile(r'->|[{},&]|"(?:[^"\\]|\\.)*+"|(?:[^{},&"-]|-(?!>))++|"', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKS = ("->", "{", "}", ",", "&", "")


def parse(text: str | Episode) -> Episode:
    """The episode that `text` spells, in canonical form.

    `A -> B` is serial, `{A, B}` parallel and `A & B` simultaneous. A type that contains any of
    these marks is written as a JSON string.
    """
    if isinstance(text, Episode):
        return text
    if not isinstance(text, str):
        raise EpimineError(f"An episode is text such as 'A -> B', not {text!r}.")
    return _Parser(text).whole()


def parse_all(texts: str | Episode | Iterable[str | Episode]) -> list[Episode]:
    """One episode or several that a user asks about, as a list."""
    is_several = isinstance(texts, Iterable) and not isinstance(texts, str)
    return [parse_asked(text) for text in (texts if is_several else [texts])]  # type: ignore[union-attr, arg-type]


def parse_asked(text: str | Episode) -> Episode:
    """As `parse`, with a warning where parts were merged."""
    if isinstance(text, str) and (explanation := merged_parts(text)):
        warn(explanation)
    return parse(text)


def merged_parts(text: str) -> str | None:
    """What to tell someone who wrote the like of `{A, A}`: that is just `A`, and they probably meant two events."""
    parser = _Parser(text)
    episode = parser.whole()
    if not parser.repeats:
        return None
    return (
        f"The episode {text!r} is just {episode.text!r}, since one event may serve every part that has no order. "
        f"For repeats, write {serial(parser.repeats).text!r}."
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = (
            (match[0].strip(_BLANKS), match.end() - len(match[0].lstrip(_BLANKS))) for match in _TOKEN.finditer(text)
        )
        self._tokens = [*((token, place) for token, place in tokens if token), ("", len(text))]
        self._next = 0
        self._depth = 0
        self.repeats: list[Episode] = []  # equal parts that were merged into one, if any

    def whole(self) -> Episode:
        episode = self._serial()
        if not self._take(""):
            self._refuse("expected '->' or the end")
        return episode

    def _serial(self) -> Episode:
        return serial(self._list(self._step, "->"))

    def _step(self) -> Episode:
        parts = self._list(self._part, "&")
        if len(parts) > 1 and any(part.shape is not Shape.EVENT for part in parts):
            self._refuse("'&' joins types only, not '{…}'")
        return self._unordered(Shape.SIMULTANEOUS, parts)

    def _part(self) -> Episode:
        if not self._take("{"):
            return event(self._name())
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._refuse(f"'{{' nests deeper than the limit of {MAX_NESTING}")
        parts = self._list(self._serial, ",")
        if not self._take("}"):
            self._refuse("expected ',' or '}'")
        self._depth -= 1
        return self._unordered(Shape.PARALLEL, parts)

    def _unordered(self, shape: Shape, parts: list[Episode]) -> Episode:
        ((commonest, times),) = Counter(flattened(shape, parts)).most_common(1)
        if times > 1:
            self.repeats = [commonest] * times
        return compose(shape, parts)

    def _name(self) -> str:
        name = self._tokens[self._next][0]
        if name in _MARKS:
            self._refuse("expected a type")
        if name.startswith('"'):
            try:
                name = json.loads(name, strict=False)
            except ValueError:
                self._refuse("the quoted type is not a whole JSON string")
        if not name or _SURROGATE.search(name):
            self._refuse("the type is empty or is not valid text")
        self._next += 1
        return unicodedata.normalize("NFC", name)

    def _list(self, item: Callable[[], Episode], separator: str) -> list[Episode]:
        items = [item()]
        while self._take(separator):
            items.append(item())
        return items

    def _take(self, mark: str) -> bool:
        found = self._tokens[self._next][0] == mark
        self._next += found
        return found

    def _refuse(self, cause: str) -> NoReturn:
        shown = self._text if len(self._text) <= 120 else self._text[:120] + "…"
        raise EpimineError(
            f"Cannot read the episode {shown!r}: {cause} at character {self._tokens[self._next][1] + 1}. "
            "Write it like 'A -> {B, C}', with double quotes round a type that contains { } , & \" or ->."
        )
