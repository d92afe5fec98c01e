"""A long episode written with one part on each line."""

import re

from epimine.episodes.notation import QUOTED

_MARK = re.compile(rf"{QUOTED}|[{{}}]|, | -> | -\[")


def outline(text: str) -> list[str]:
    """The lines of an episode's canonical text, indented by their nesting. Together they parse as the same episode."""
    lines, start, depth, indent = [], 0, 0, ""
    for mark in _MARK.finditer(text):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}":
            depth -= 1
        elif not mark[0].startswith('"'):
            # A comma ends its line, and an arrow begins the next.
            blank = text.index(" ", mark.start())
            lines.append(indent + text[start:blank])
            start, indent = blank + 1, "  " + "    " * depth
    return [*lines, indent + text[start:]]
