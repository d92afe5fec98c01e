"""Options in messages, spelt as the reader would type them: `--min-support 5` in a shell, `min_support=5` in Python.

Every message is written once, with flags. Outside the command it is respelt when it is shown.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

_NOT_NAMED_AFTER_THEIR_KEYWORD = {"--no-repeats": "repeats=False"}
_choices: dict[str, set[str]] = {"window": {"inf"}, "time_format": {"excel"}, "timezone": {"UTC"}}
_switches: set[str] = set()
_is_command = False

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PARTS = re.compile(
    rf"""(?<![^\s(\[=,])(?:{_QUOTED})"""  # the user's own text, which stays as it is
    r"|`epimine (?P<function>[a-z]+)(?P<arguments>[^`]*)`"
    r"|`(?!--)[^`]*`"  # another program's command
    rf"|(?<![^\s(`])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)(?: (?P<next>{_QUOTED}|\w(?:[^\s`]*[\w%])?)"
    r"(?P<others>(?:, [a-z][a-z-]*)* or [a-z][a-z-]*)?)?"  # perhaps further choices
)


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def declare_choices(keyword: str, choices: Iterable[str]) -> None:
    """Make it known that these words, after the option's flag, are its value and not the rest of a sentence."""
    _choices.setdefault(keyword, set()).update(choices)


def declare_options(record: Any) -> None:
    """Make known the choices and the switches among the fields of a dataclass."""
    for option in fields(record):
        for kind in (option.type, *get_args(option.type)):
            if get_origin(kind) is Literal:
                declare_choices(option.name, get_args(kind))
            elif kind is bool and option.default is False:
                _switches.add(option.name)


@contextmanager
def as_command() -> Iterator[None]:
    """Within the block, and on every thread, messages keep their flags."""
    global _is_command
    before, _is_command = _is_command, True
    try:
        yield
    finally:
        _is_command = before


def for_reader(message: str) -> str:
    """The message with its options as its reader would type them."""
    return message if _is_command else _PARTS.sub(_respell, message)


def _respell(match: re.Match[str]) -> str:
    if match["function"]:
        arguments = ", ".join(_respell(flag) for flag in _PARTS.finditer(match["arguments"]) if flag["flag"])
        return f"`epimine.{match['function']}({arguments})`"
    if not match["flag"]:
        return match[0]
    keyword, others = match["flag"][2:].replace("-", "_"), match["others"] or ""
    if match["next"] in (choices := _choices.get(keyword, ())):
        others = re.sub("[a-z-]+", lambda word: repr(word[0]) if word[0] in choices else word[0], others)
    return _as_keyword(match["flag"], keyword, match["next"]) + others


def _as_keyword(flag: str, keyword: str, word: str | None) -> str:
    """A flag and the word after it, which may be its value."""
    rest = "" if word is None else f" {word}"
    if flag in _NOT_NAMED_AFTER_THEIR_KEYWORD:
        return _NOT_NAMED_AFTER_THEIR_KEYWORD[flag] + rest
    if keyword in _switches:
        return f"{keyword}=True{rest}"
    if word in _choices.get(keyword, ()):
        return f"{keyword}={word!r}"
    if word is None or re.fullmatch("[a-z]+", word):  # the sentence goes on
        return f"{keyword}={rest}"
    if re.fullmatch("[A-Z]+", word):  # a placeholder, such as FILE
        return f"{keyword}=…"
    if re.fullmatch(r"\d{1,3}(,\d{3})+", word):
        return f"{keyword}={word.replace(',', '_')}"
    return f"{keyword}={word}" if re.fullmatch(rf"\d+(\.\d+)?|{_QUOTED}", word) else f"{keyword}={word!r}"
