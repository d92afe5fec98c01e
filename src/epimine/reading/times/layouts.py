"""The ways to spell a date, as regular expressions that find its fields.

They are matched against a value's shape, in which every digit is 0, so they must not tell one digit from another.
"""

import re
from functools import lru_cache

from epimine.errors import EpimineError
from epimine.reading.text import shown

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {spelling: number for number, name in enumerate(MONTHS.split(), 1) for spelling in (name, name[:3])} | {
    "sept": 9
}

SPACE = "(?: |\u00a0|\u202f)"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
MONTH = rf"(?P<name>{'|'.join(sorted(MONTH_NUMBERS, key=len, reverse=True))})\.?"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
HALF = r"(?P<half>[ap])\.?m\.?"
_FRACTION = r"(?:(?:[.,]|:(?=\d{3}(?!\d)))(?P<fraction>\d+))?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?::|[-.](?=\d\d[-.]\d\d))(?P<minute>\d\d)"
    rf"(?:(?::|(?<!:\d\d)[-.])(?P<second>\d\d){_FRACTION})?(?:{SPACE}?{HALF})?"
)
_COMPACT_CLOCK = rf"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d){_FRACTION})?"
_OFFSET = r"(?P<sign>[-+])(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?"
_ZONE = rf"(?: ?(?:utc|gmt)?{_OFFSET}(?:\[[\w/+-]+\]| \([a-z ]+\)| [a-z]{{3,5}})?| ?(?P<zone>z|[a-z]{{3,5}}))"
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<day>\d\d?)\.?",
    r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<middle>\d\d?)(?P=mark) ?(?P<last>\d{4}|\d\d)",
    rf"{DAY}[-/ ]?{MONTH}(?:[-/]|,? ?)(?P<year>\d{{4}}|\d\d(?!:\d\d(?::\d\d)?$))",
    rf"{MONTH}[-/ ] ?{DAY}(?:[-/]|,? )(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[-/ ]{MONTH}[-/ ]{DAY}",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
)
_COMPACT_DATE = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
BETWEEN = rf"(?:[t_:-]|,?{SPACE}+(?:at |- |@ )?)"
_USUAL = (
    *(rf"{date}(?:{BETWEEN}{_CLOCK}{_ZONE}?)?" for date in _DATES),
    *(rf"{_CLOCK}{_ZONE}?,? {date}" for date in _DATES),
    rf"{_COMPACT_DATE}{BETWEEN}{_CLOCK}{_ZONE}?",
    rf"{_COMPACT_DATE}(?:[t_ -]|(?=\d{{6}})){_COMPACT_CLOCK}{_ZONE}?",
    rf"{MONTH} +{DAY} {_CLOCK}{_ZONE}?(?: (?P<year>\d{{4}}))?",  # syslog and C's ctime
)
USUAL_LAYOUTS = tuple(rf"(?:{WEEKDAY}\.?,? +)?{layout}" for layout in _USUAL)

_CODES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r" ?(?P<day>\d\d?)",
    "j": r"(?P<day_of_year>\d{1,3})",
    "b": MONTH,
    "a": WEEKDAY,
    "H": r" ?(?P<hour>\d\d?)",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    ".f": _FRACTION,
    "p": HALF,
    "z": _ZONE,
    "%": "%",
}
_SAME = {"e": "d", "B": "b", "h": "b", "A": "a", "I": "H", "k": "H", "l": "H", "P": "p", "Z": "z"}
_SHORTHANDS = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y"}
_CODE = re.compile(r"%[-_:#]?(\.?)[369]?(.?)|\s+|.", re.DOTALL)


def layout_of(time_format: str) -> str:
    """A layout from the codes of strftime."""
    expanded = re.sub("%(.)", lambda code: _SHORTHANDS.get(code[1], code[0]), time_format.strip())
    parts, codes = [], []
    for match in _CODE.finditer(expanded):
        if match[2] is None:
            parts.append(f"{SPACE}+" if match[0].isspace() else re.escape(re.sub("[0-9]", "0", match[0])))
        elif (code := match[1] + _SAME.get(match[2], match[2])) in _CODES:
            # With nothing between two fields, only their widths tell where one ends.
            packed = re.match("%[YymdHIMSj]", expanded[match.end() :]) or re.search(
                "%[YymdHIMSj]$", expanded[: match.start()]
            )
            parts.append(_CODES[code].replace(r"\d\d?", r"\d\d") if packed else _CODES[code])
            codes.append(match[2])
        else:
            mend = "Use --time-unit s." if code == "s" else "The codes are %Y %y %m %b %d %j %a %H %I %M %S %f %p %z."
            raise EpimineError(f"--time-format {shown(time_format)} has the unknown code {match[0]}. {mend}")
    layout = "".join(parts)
    try:
        fields = _compiled(layout).groupindex.keys()
    except (re.error, UnicodeError) as error:
        raise EpimineError(
            f"--time-format {shown(time_format)} names a field twice. %m is the month, and %M the minute."
        ) from error
    has_month = bool(fields & {"month", "name"})
    if not fields & {"year", "day", "day_of_year", "hour", "minute", "second"} or ("day" in fields and not has_month):
        raise EpimineError(f"--time-format {shown(time_format)} lacks fields. Write it like '%d/%m/%Y %H:%M:%S'.")
    if {"I", "l"} & {*codes} and "half" not in fields:
        raise EpimineError(f"--time-format {shown(time_format)} has %I without %p. A 24-hour clock is %H.")
    return layout


@lru_cache(maxsize=4096)
def find_fields(shape: bytes, layouts: tuple[str, ...]) -> dict[str, tuple[int, int]] | None:
    """Where each field stands in values of this shape, by the first layout that fits."""
    start, end = len(shape) - len(shape.lstrip()), len(shape.rstrip())
    for layout in layouts:
        if match := _compiled(layout).fullmatch(shape, start, end):
            return {field: match.span(field) for field, text in match.groupdict().items() if text is not None}
    return None


@lru_cache(maxsize=64)
def _compiled(layout: str) -> re.Pattern[bytes]:
    return re.compile(layout.encode(), re.IGNORECASE)
