"""PM or a zone after the clock of a log whose other times have none. It may as well be the message's first word."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from epimine.reading.text import shown
from epimine.reading.times.stamps import ANY_STAMP, HALF_WORD, WORD_END, ZONE_WORD

_WORDS = rf"^(?P<half>{HALF_WORD})?(?P<zone>{ZONE_WORD})?(?P<after>{WORD_END}.*)"
_CLOCK = r"^(?P<day>.*?[^0-9])(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::[0-9]{2}(?::[0-9]{3})?)?(?:[^0-9:]|$)"
_NO_WORD = "[0-9]|UTC|GMT"  # a zone that is spelled so hardly begins a message
_HAS_WORD = pl.col("rest").str.contains(f"^(?:{HALF_WORD}|{ZONE_WORD}){WORD_END}")
_TO_CLOCK = pl.col("line").str.strip_suffix(pl.col("rest"))
_NOON = 12 * 60
_NEAR = 60  # minutes


class _Clock(NamedTuple):
    day: str  # as it is written
    minutes: int
    is_padded: bool

    @property
    def in_half(self) -> bool:
        return 60 <= self.minutes < _NOON + 60


class StrayWords:
    """Takes a log's lines in order, with the `rest` of each after its clock, and moves a time's words out of that.

    `head` holds the same of the first lines. `fields` are patterns of what follows the log's times and begins no
    message, such as a level. `has_zones` says that the log's times have a zone as a rule.
    """

    def __init__(
        self, head: pl.DataFrame, fields: Sequence[str], has_zones: bool, name: str, note: Callable[[str], None]
    ) -> None:
        self._fields, self._has_zones, self._name, self._note = "|".join(fields), has_zones, name, note
        plain = head.filter(~_HAS_WORD)
        self._is_padded = all(clock.is_padded for clock in _clocks(plain) if clock)
        self._colon_ends_times = 2 * plain["rest"].str.starts_with(":").sum() > plain.height
        self._last: _Clock | None = None  # of the line before, as it was read
        self._has_shown_half = self._has_shown_zone = self._has_noted = False

    def __call__(self, lines: pl.DataFrame) -> pl.DataFrame:
        places = lines.select(_HAS_WORD.arg_true()).to_series()
        if len(places):
            lines = lines.with_columns(lines["rest"].clone().scatter(places, self._rests(lines, places)))
        if lines.height and (not len(places) or places[-1] < lines.height - 1):
            (self._last,) = _clocks(lines.tail(1))
        return lines

    def _rests(self, lines: pl.DataFrame, places: pl.Series) -> list[str]:
        strays = lines[places]
        after, rest = pl.col("after"), pl.col("rest")
        words = pl.concat_str("half", "zone", ignore_nulls=True)
        facts = strays.with_columns(rest.str.extract_groups(_WORDS).struct.unnest()).with_columns(
            half_fits=(_TO_CLOCK + pl.col("half")).str.contains(f"{ANY_STAMP}$"),
            zone_fits=(_TO_CLOCK + words).str.contains(f"{ANY_STAMP}$") & pl.col("zone").is_not_null(),
            zone_is_no_word=pl.col("zone").str.contains(_NO_WORD),
            fields_precede=rest.str.contains(self._fields),
            fields_follow=after.str.contains(self._fields),
        )
        earlier = _clocks(lines[(places.cast(pl.Int64) - 1).clip(0)])
        rests, last_place = [], -1
        for place, line, clock, before in zip(places, facts.rows(named=True), _clocks(strays), earlier, strict=True):
            if place != last_place + 1:
                self._last = before
            rests.append(line["rest"].removeprefix(self._words_of_time(line, clock)))
            last_place = place
        return rests

    def _words_of_time(self, line: dict[str, Any], clock: _Clock | None) -> str:
        before, self._last = self._last, clock
        # As in the kernel's "PM: suspend entry".
        is_label = line["after"].startswith(":") and not self._colon_ends_times
        if line["fields_precede"] or is_label:
            return ""
        half = line["half"] or ""
        if half:
            if clock is None or not line["half_fits"] or not clock.in_half:
                return ""
            in_day = clock._replace(minutes=clock.minutes % _NOON + (_NOON if "p" in half.lower() else 0))
            if not (line["fields_follow"] or self._is_half(half, clock, in_day, before)):
                return ""
            self._last, self._has_shown_half = in_day._replace(is_padded=True), True
        is_zone = self._has_zones or self._has_shown_zone or line["zone_is_no_word"] or line["fields_follow"]
        if line["zone_fits"] and is_zone:
            self._has_shown_zone = True
            return half + line["zone"]
        return half

    def _is_half(self, word: str, clock: _Clock, in_day: _Clock, before: _Clock | None) -> bool:
        """By its spelling, or else by the line before, or else by the log's earlier words."""
        lacks_padding = self._is_padded and not clock.is_padded and (before is None or before.is_padded)
        if lacks_padding or "." in word or not word.startswith(" "):
            return True
        if before is not None and before.day == clock.day and in_day.minutes != clock.minutes:
            as_it_stands = abs(clock.minutes - before.minutes)
            if abs(in_day.minutes - before.minutes) < as_it_stands:
                return True
            if as_it_stands < _NEAR:
                return False
        if not (self._has_shown_half or self._has_noted or in_day.minutes == clock.minutes):
            self._has_noted = True
            self._note(
                f"Took {shown(word.strip())} after a time of {self._name} for a word of the message, since the other "
                "times have none. If it is part of the time, give --pattern."
            )
        return self._has_shown_half


def _clocks(lines: pl.DataFrame) -> list[_Clock | None]:
    fields = _TO_CLOCK.str.extract(f"{ANY_STAMP}$", 0).str.extract_groups(_CLOCK)
    return [
        None if hour is None else _Clock(day, 60 * int(hour) + int(minute), len(hour) == 2)
        for day, hour, minute in lines.select(fields.struct.unnest()).rows()
    ]
