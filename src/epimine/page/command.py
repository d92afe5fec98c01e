"""The command that makes a page again."""

import os
import shlex
from typing import Any

from epimine.keywords import flag_of
from epimine.log.clock import as_typed
from epimine.log.eventlog import EventLog
from epimine.runtime.messages import printable


def command_of(log: EventLog, options: dict[str, Any]) -> list[str]:
    """The quoted words of a shell command, from how the log was read and the report's `options`.

    An option that is None has its default. A log that came from a table or a pipe is called FILE.
    """
    reading = log.origin.options.given
    if reading.get("separator") == "\t":
        reading["separator"] = "tab"
    files = [name if os.path.isfile(name) else "FILE" for name in log.origin.sources] or ["FILE"]
    words = ["epimine", "report", *(os.path.join(".", name) if name.startswith("-") else name for name in files)]
    for name, value in (reading | options).items():
        flag = flag_of(name)
        if value is True:
            words.append(flag)
        elif value is not None:
            for text in value if isinstance(value, list) else [as_typed(value)]:
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return [_quoted(word) for word in words]


def _quoted(word: str) -> str:
    """A page cannot hold control characters, so a word that has any is written with the shell's escapes."""
    if printable(word) == word:
        return shlex.quote(word)

    def escaped(character: str) -> str:
        is_plain = character not in "\\'" and printable(character) == character
        return character if is_plain else "".join(f"\\{byte:03o}" for byte in character.encode())

    return "$'" + "".join(map(escaped, word)) + "'"
