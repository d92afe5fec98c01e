"""Parsing the episode notation: `A -> {B, C} -> D & E`, and patterns such as `A | B -[..5m]-> !C`."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, NoReturn

from epimine.episodes.tree import Bounds, Episode, Link, Shape, compose, event, flattened, pattern, quote, serial
from epimine.errors import EpimineError
from epimine.runtime.durations import parse_duration
from epimine.runtime.messages import warn

MAX_NESTING = 50

_BLANKS = " \t\r\n"
QUOTED = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(
    rf'->|-\[[^\[\]]*+\]->|-\[|[{_BLANKS}]*+!|[{{}},&|]|{QUOTED}|(?:[^{{}},&|"-]|-(?![>\[]))++|"', re.DOTALL
)
# All that lies between two of the marks that plain episodes have.
_PLAIN_PIECE = re.compile(rf'->|(?P<piece>(?:{QUOTED}|[^{{}},&"-]|-(?!>))++)', re.DOTALL)
_PATTERN_MARK = re.compile(r"\||-\[|^!|^\*$")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKS = ("->", "{", "}", ",", "&", "|", "!", "")
_HOW_TO_WRITE = (
    "Write it like 'A -> {B, C}' or 'A | B -[..5m]-> !C', with double quotes round a type that contains "
    '{ } , & | " -> or -[, begins with ! or is *.'
)


def parse(text: str | Episode) -> Episode:
    """The episode that `text` spells, in canonical form.

    `A -> B` is serial, `{A, B}` parallel and `A & B` simultaneous. A pattern may also have alternatives (`A | B`),
    bounds on a step's delay (`A -[1m..5m]-> B`) and absences (`A -> !B`). A type that contains any of these marks is
    written as a JSON string.

    Parameters
    ----------
    text
        The notation. An `Episode` is returned as it is.

    Examples
    --------
    >>> epimine.parse("{B, A} -> C")
    Episode('{A, B} -> C')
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
    if not isinstance(text, str):
        return parse(text)
    episode, merged = parse_with_note(text)
    if merged:
        warn(merged)
    return episode


def parse_with_note(text: str) -> tuple[Episode, str | None]:
    """The episode, and a note if the text is like `{A, A}`: that is just `A`, and its writer probably meant two."""
    parser = _Parser(text)
    episode = parser.whole()
    if not parser.repeats:
        return episode, None
    return episode, (
        f"The episode {text!r} is just {episode.text!r}, since one event may serve every part that has no order. "
        f"For repeats, write {serial(parser.repeats).text!r}."
    )


def as_plain_episode(text: str) -> str:
    """The text with quotes round each type that has a pattern's marks. Stored files of version 1 had them bare."""
    return _PLAIN_PIECE.sub(lambda piece: quote(name) if (name := _type_with_marks(piece)) else piece[0], text)


def _type_with_marks(piece: re.Match[str]) -> str | None:
    name = (piece["piece"] or "").strip(_BLANKS)
    return unicodedata.normalize("NFC", name) if '"' not in name and _PATTERN_MARK.search(name) else None


def refuse_unquoted_types(episodes: Iterable[Episode], type_names: Iterable[str]) -> None:
    """Refuse a pattern's step whose text, as it was typed, is also one of these types."""
    typed = {name for episode in episodes for name in episode.unquoted}
    if typed and (both := typed.intersection(type_names)):
        raise EpimineError(
            f"The log has the type {min(both)!r}, but without quotes that text is read as a pattern. "
            f"Write {quote(min(both))} for the type, or put quotes round each name of the pattern."
        )


class _Arrow(NamedTuple):
    bounds: Bounds | None
    token: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = (
            (match[0].strip(_BLANKS), match.end() - len(match[0].lstrip(_BLANKS))) for match in _TOKEN.finditer(text)
        )
        self._tokens = [*((token, place) for token, place in tokens if token), ("", len(text))]
        self._next = 0
        self._depth = 0
        self._parallel_token: int | None = None  # the opening brace of the first parallel step
        self.repeats: list[Episode] = []  # equal parts that were merged into one, if any

    def whole(self) -> Episode:
        steps: list[Episode] = []
        links: list[Link] = []
        arrows: list[_Arrow] = []  # since the last step, as are the absences
        absent: list[str | None] = []
        while True:
            if self._take("!"):
                absent.append(self._absent_type())
            else:
                link = self._link(arrows, absent, is_between_steps=bool(steps))
                found = self._top_step().steps
                steps += found
                links += [link, *(Link() for _ in found[1:])]
                arrows, absent = [], []
            if (arrow := self._arrow()) is None:
                break
            arrows.append(arrow)
        if self._token:
            self._refuse("expected '->' or the end")
        if not steps:
            self._refuse("an absence needs a step to follow or to precede, and there is none", token=0)
        return self._checked(pattern(steps, [*links, self._link(arrows, absent, is_between_steps=False)]))

    def _checked(self, episode: Episode) -> Episode:
        if not episode.is_pattern:
            return episode
        if self._parallel_token is not None:
            self._refuse("'|', '!' and bounds go with flat serial episodes, but '{…}' begins", self._parallel_token)
        return replace(episode, unquoted=tuple(filter(None, map(_type_with_marks, _PLAIN_PIECE.finditer(self._text)))))

    def _link(self, arrows: list[_Arrow], absent: list[str | None], is_between_steps: bool) -> Link:
        """The one link that these arrows, and the absences between them, make. None stands for `!*`."""
        bounded = [arrow for arrow in arrows if arrow.bounds is not None]
        bounds = bounded[0].bounds if bounded else None
        if is_between_steps and bounded and bounded[0] != arrows[-1]:
            self._refuse("the gap between two steps goes on the arrow into the second, not", bounded[0].token)
        if other := next((arrow for arrow in bounded if arrow.bounds != bounds), None):
            self._refuse("absences in a row share one bound, but another begins", other.token)
        if bounds is not None and not is_between_steps:
            if bounds.least:
                self._refuse(
                    "an absence at either end reaches to its step, so it takes no lower bound", bounded[0].token
                )
            bounds = None if bounds.most is None else bounds
        return Link(bounds, frozenset(name for name in absent if name is not None), all_absent=None in absent)

    def _arrow(self) -> _Arrow | None:
        if self._token != "->" and not self._token.startswith("-["):
            return None
        arrow = _Arrow(None if self._token == "->" else self._bounds(), self._next)
        self._next += 1
        return arrow

    def _bounds(self) -> Bounds:
        texts = [text.strip(_BLANKS) for text in self._token.removeprefix("-[").removesuffix("]->").split("..")]
        if len(texts) != 2 or texts[1].startswith("."):
            self._refuse("expected bounds such as -[1m..5m]-> or -[..5m]->")
        try:
            least, least_has_unit = parse_duration(texts[0] or 0, "")
            most, most_has_unit = parse_duration(texts[1], "") if texts[1] else (None, False)
        except EpimineError:
            self._refuse("a bound is not a duration such as 30s or 5m")
        if least and most is not None and least > most and (least_has_unit == most_has_unit or not most):
            self._refuse("the lower bound is above the upper, so nothing could match")
        if least and most and least_has_unit != most_has_unit:
            self._refuse("one bound has a unit and the other has none")
        return Bounds(least, most, most_has_unit or bool(least and least_has_unit))

    def _absent_type(self) -> str | None:
        name = None if self._take("*") else self._name()
        if self._token in ("|", "&"):
            self._refuse("'!' takes one type, as in '!A -> !B', but another follows")
        return name

    def _top_step(self) -> Episode:
        """A step outside all braces, where it may have alternatives."""
        first = self._next
        step = self._step()
        if not step.is_flat_serial and self._parallel_token is None:
            self._parallel_token = first
        if self._token != "|":
            return step
        parts = [step]
        while all(part.shape is Shape.EVENT for part in parts[-2:]) and self._take("|"):
            parts.append(self._step())
        if any(part.shape is not Shape.EVENT for part in parts):
            self._refuse("'|' joins types only, with no '&' or '{…}', in the step", first)
        return compose(Shape.ALTERNATIVES, parts)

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
            self._refuse_in_braces("expected ',' or '}'")
        self._depth -= 1
        return self._unordered(Shape.PARALLEL, parts)

    def _unordered(self, shape: Shape, parts: list[Episode]) -> Episode:
        ((commonest, times),) = Counter(flattened(shape, parts)).most_common(1)
        if times > 1:
            self.repeats = [commonest] * times
        return compose(shape, parts)

    def _name(self) -> str:
        name = self._token
        if name in _MARKS or name.startswith("-["):
            self._refuse_in_braces("expected a type")
        if name == "*":
            self._refuse("'*' stands for any type only after '!', not")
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
        found = self._token == mark
        self._next += found
        return found

    @property
    def _token(self) -> str:
        return self._tokens[self._next][0]

    def _refuse_in_braces(self, cause: str) -> NoReturn:
        is_pattern_mark = self._depth > 0 and self._token.startswith(("|", "!", "-["))
        self._refuse("'|', '!' and bounds do not go inside '{…}', as" if is_pattern_mark else cause)

    def _refuse(self, cause: str, token: int | None = None) -> NoReturn:
        shown = self._text if len(self._text) <= 120 else self._text[:120] + "…"
        place = self._tokens[self._next if token is None else token][1]
        raise EpimineError(f"Cannot read the episode {shown!r}: {cause} at character {place + 1}. {_HOW_TO_WRITE}")
