"""Where MkDocs reads a page otherwise than a repository's viewer does."""

import re


def on_page_markdown(markdown, **_):
    """In a table, a viewer needs the bars in code escaped, and MkDocs would show the backslash."""

    def unescaped(row):
        return re.sub(r"`[^`]*`", lambda code: code[0].replace("\\|", "|"), row[0])

    return re.sub(r"^\|.*", unescaped, markdown, flags=re.MULTILINE)
