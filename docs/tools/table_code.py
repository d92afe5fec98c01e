"""A Markdown extension for the site, so that it shows code in tables as a repository's viewer does.

A viewer needs the bars in such code escaped. Python-Markdown does not, and would show the backslash.
"""

import re

from markdown import Extension
from markdown.preprocessors import Preprocessor

AFTER_FENCED_CODE = 15


class BareBars(Preprocessor):
    def run(self, lines):
        return [
            re.sub(r"`[^`]*`", lambda code: code[0].replace("\\|", "|"), line) if line.startswith("|") else line
            for line in lines
        ]


class TableCode(Extension):
    def extendMarkdown(self, md):
        md.preprocessors.register(BareBars(md), "bare_bars", AFTER_FENCED_CODE)
