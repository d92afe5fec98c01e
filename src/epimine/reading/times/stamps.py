"""Finding a time within a line of text. What is found is then read as a table's times are, by `layouts`.

These are patterns for Polars. They have no groups, which would make them several times slower.
"""

import re

from epimine.reading.times import layouts
from epimine.reading.times.zones import ZONE_NAMES


def _searchable(part: str) -> str:
    """A part of a table's layouts, for text in place of a shape."""
    return "(?i:" + re.sub(r"\(\?P<\w+>", "(?:", part).replace(r"\d", "[0-9]") + ")"


EDGE = r"(?-u:\b)"
_SPACE, _MONTH, _DAY = map(_searchable, (layouts.SPACE, layouts.MONTH, layouts.DAY))
_WEEKDAY = rf"(?:{_searchable(layouts.WEEKDAY)}\.?,? +)"
_HALF = rf"(?:[AaPp]\.[Mm]\.|{_searchable(layouts.HALF)}{EDGE})"
_FRACTION = r"(?:[.,][0-9]+|:[0-9]{3})?"
_CLOCK = rf"[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}}{_FRACTION})?"
_DATE = (
    r"(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
    rf"|{_DAY}[-/ ]?{_MONTH}(?:[-/]|,? ?)[0-9]{{4}}|[0-9]{{1,2}}[-/]{_MONTH}[-/][0-9]{{2}}"
    rf"|{_MONTH}[-/ ] ?{_DAY}(?:[-/]|,? )[0-9]{{4}}|[0-9]{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}"
    r"|[0-9]{4}年[0-9]{1,2}月[0-9]{1,2}日|(?:19|20)[0-9]{6})"
)
# Without colons a clock could be any numbers, so only these dates may stand before it.
_WITHOUT_COLONS = (
    r"(?:19|20)[0-9]{2}(?:[01][0-9][0-3][0-9][T_ -][0-2][0-9]{5}"
    rf"|-[0-9]{{2}}-[0-9]{{2}}[T_ -][0-9]{{2}}[-.][0-9]{{2}}[-.][0-9]{{2}}){_FRACTION}"
)
_DATED = rf"{_WEEKDAY}?(?:{_DATE}{_searchable(layouts.BETWEEN)}{_CLOCK}|{_WITHOUT_COLONS})"
YEARLESS = rf"{_MONTH} +[0-9]{{1,2}} {_CLOCK}"

_OFFSET = r"[-+][0-9]{2}(?::?[0-9]{2})?"
_OFFSET_WORD = r"(?:[-+][01][0-9]:?[0-9]{2}|[-+]0[0-9]|\+1[0-4])"  # -12 is more likely a number
_NAME = f"(?:{'|'.join(sorted(name.upper() for name in ZONE_NAMES))}|utc|gmt){EDGE}"
_UNIVERSAL = r"(?:UTC|GMT)[-+][0-9]{1,2}(?::?[0-9]{2})?"
_JOINED_ZONE = rf"(?:{_OFFSET}(?:\[[A-Za-z]+/[A-Za-z0-9_/+-]+\])?|Z|z{EDGE}|{_UNIVERSAL}|{_NAME})"
# A zone or a half of the day that stands apart from the clock might as well be the message's first word.
ZONE_WORD = rf" (?:(?:{_UNIVERSAL}|{_OFFSET_WORD})(?: {_NAME}| \([A-Z][A-Za-z ]+ Time\)| \({_NAME}\))?|{_NAME})"
HALF_WORD = rf"{_SPACE}{_HALF}"
WORD_END = r"""(?:[\s\])"',;:|]|$)"""

# Seconds since 1970, from 2001 to 2033, or their thousandths, millionths or billionths.
EPOCH = r"1[0-9]{9}(?:\.[0-9]{1,9}|(?:[0-9]{3}){0,3})"


def stamp(*, half_word: bool, zone_word: bool) -> str:
    """A date and its time of day, with or without the words that may follow the clock."""
    half = rf"(?:{_SPACE}?{_HALF})?" if half_word else f"{_HALF}?"
    zone = f"(?:{_OFFSET} {_NAME}|{_JOINED_ZONE}|{ZONE_WORD})?" if zone_word else f"{_JOINED_ZONE}?"
    ctime = rf"{_WEEKDAY}{YEARLESS}(?:{HALF_WORD})?(?:{ZONE_WORD})? [0-9]{{4}}"
    return rf"(?:{_DATED}{half}{zone}|{ctime}|{_WEEKDAY}?{YEARLESS}{half})"


ANY_STAMP = stamp(half_word=True, zone_word=True)
