"""Why a value is no time, and what to do about it."""

import re

import polars as pl

from epimine.log.options import ReadOptions
from epimine.reading.text import ENCODING_MEND, UNDECODED, as_text, shown
from epimine.reading.times import instants as flaw

_SPREADSHEET_DAY = r"^[34][0-9]{4}(?:[.,][0-9]+)?$"  # 1982 to 2036
_COMPACT_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])"
_DATES_AS_NUMBERS = {
    rf"^{_COMPACT_DATE}$": "%Y%m%d",
    rf"^{_COMPACT_DATE}[0-2][0-9][0-5][0-9]$": "%Y%m%d%H%M",
    _SPREADSHEET_DAY: "excel",
}
_TIME_OF_DAY = re.compile(
    r"(?P<hour>\d\d?):\d\d(?P<second>:\d\d)?(?P<fraction>[.,]\d+|:\d{3})?(?P<half>\s?[ap]\.?m\.?)?", re.IGNORECASE
)
_CAUSES = {
    flaw.NO_SUCH_DATE: "does not exist in the calendar or on the clock.",
    flaw.UNKNOWN_ZONE: "names a zone that is unknown or has several meanings. Give --timezone, such as Asia/Kolkata.",
    flaw.TOO_FINE: "has more than nine decimals. Give --resolution, such as 0.001 or 1ms, to round times down.",
    flaw.SKIPPED_HOUR: "does not exist in --timezone, where the clocks skip that hour.",
    flaw.REPEATED_HOUR: "comes twice as the clocks go back. Give --repeated-hour first, second or row-order.",
    flaw.OUT_OF_RANGE: "is out of range. Check --time-unit, or give a coarser --resolution.",
    flaw.NO_YEAR: "has no year, and its date is months before that of the row above, so its year cannot be told. "
    "Sort the rows if they are of one year, or else read each year's rows apart.",
    flaw.NO_LEAP_YEAR: "has no year, and falls in one without 29 February. Set the first row's year with --year.",
}


def why_no_time(value: pl.Series, code: int, options: ReadOptions, spelled: bool | None) -> str:
    """The sentences for the one value of a series, given its flaw and whether its column holds dates."""
    text = (as_text(value.to_physical() if value.dtype == pl.Datetime else value).item() or "").strip()
    if not text:
        return "The time is empty."
    if UNDECODED in text:
        cause = f"is not valid text. {ENCODING_MEND}"
    elif code == flaw.TOO_FINE and re.match(_SPREADSHEET_DAY, text):
        cause = "has more than nine decimals. For a spreadsheet's dates, give --time-format excel; else --resolution."
    elif code != flaw.UNREADABLE:
        cause = _CAUSES[code]
    elif options.time_format:
        cause = f"does not fit --time-format {shown(options.time_format)}."
    elif clock := _TIME_OF_DAY.fullmatch(text):
        cause = (
            "has no date. Name the date's column first, as in --time Date --time Time, "
            f"or give --time-format {shown(_format_of(clock))} if all rows are of one day."
        )
    elif spelled is False:
        cause = "does not fit 64 bits." if re.fullmatch(r"-?[0-9]+", text) else "is not a number, as other times are."
    else:
        kind = "a date" if spelled else "a number or a date"
        cause = f"is not {kind} in a known layout. Check --time, or give --time-format, such as '%d.%m.%Y %H:%M'."
    return f"The time {shown(text)} {cause}"


def note_on_numbers(texts: pl.Series) -> str | None:
    """A hint for numbers that all look like dates."""
    for pattern, time_format in _DATES_AS_NUMBERS.items():
        if texts.str.contains(pattern).all():
            return f"Times such as {texts[0]} are read as numbers. For dates, give --time-format {time_format}."
    return None


def _format_of(clock: re.Match[str]) -> str:
    """The --time-format that reads a time of day."""
    if not clock["second"] and not clock["half"] and (clock["fraction"] or int(clock["hour"]) > 24):
        return "%M:%S%.f"
    codes = "%I:%M" if clock["half"] else "%H:%M"
    if clock["second"]:
        codes += ":%S%.f"
    if clock["half"]:
        codes += " %p" if clock["half"][0].isspace() else "%p"
    return codes
