"""Markdown that reads the same in the repository and on the site."""

import re
from collections.abc import Iterable, Sequence


def prose(text: str) -> str:
    """One line, in which nothing outside backticks is taken for HTML or emphasis."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    pieces[::2] = [piece.replace("<", "&lt;").replace("*", "\\*") for piece in pieces[::2]]
    return "".join(pieces)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def link_to(heading: str, text: str | None = None) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text or heading}](#{anchor})"


def code_block(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"
