"""Time zones: names such as EST, and local times in the user's zone."""

import re
from datetime import date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.reading.text import shown
from epimine.reading.times.clock_changes import Passes
from epimine.reading.times.instants import REPEATED_HOUR, SKIPPED_HOUR, UNKNOWN_ZONE, Instants, runs_of

# Only names with one meaning in common use. The others, such as CST, IST and MSK, take theirs from --timezone.
_HOURS: dict[str, float] = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8}
_HOURS |= {"hst": -10, "sast": 2, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "nzst": 12, "nzdt": 13}
_HOURS |= {"awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11}
_OTHER_NAMES = "adt ast bst cat chst cst eat hdt idt ist mest met msd msk ndt nst pkst pkt sst wat wib wit wita"
ZONE_NAMES = frozenset({*_HOURS, *_OTHER_NAMES.split()} - {"z"})

_FIXED = re.compile(r"(?:utc|gmt)? ?([-+])([01]?[0-9])(?::?([0-5][0-9]))?", re.IGNORECASE)
_QUARTER_HOUR = 900  # clocks change at multiples of it
_NO_OFFSET = 2**31


class Zone:
    """The user's time zone, if any."""

    def __init__(self, name: str | None, repeated_hour: str | None, passes: Passes) -> None:
        self.name, self._repeated_hour, self._passes = name, repeated_hour, passes
        self._offsets = {word: int(hours * 3600) for word, hours in _HOURS.items()}
        self._fixed: int | None = 0  # the offset in seconds, unless it changes
        if name is None:
            return
        if (fixed := _FIXED.fullmatch(name.strip())) and int(fixed[2]) <= 14:
            sign, hours, minutes = fixed[1], int(fixed[2]), int(fixed[3] or 0)
            self.name = f"{sign}{hours:02}:{minutes:02}"
            self._fixed = (hours * 3600 + minutes * 60) * (1 if sign == "+" else -1)
            return
        seasons = pl.Series([datetime(date.today().year, month, 15) for month in (1, 7)])
        try:
            local = seasons.dt.replace_time_zone(name)
            self.name = local.dtype.time_zone  # type: ignore[attr-defined]
            words = _words(local)
        except (pl.exceptions.PolarsError, UnicodeError):
            self.name = None
        if self.name is None:
            raise EpimineError(f"--timezone {shown(name)} is not known. Name one like Europe/Paris, UTC or +05:30.")
        self._offsets |= zip(words, seasons.dt.epoch("s") - local.dt.epoch("s"), strict=True)
        self._fixed = 0 if self.name == "UTC" else None

    def subtract_offset_of(self, word: str, times: Instants, has_year: bool) -> None:
        """Move local times that bear a name such as EST to UTC. The user's zone says what it meant on each date."""
        usual = self._offsets.get(word, _NO_OFFSET)
        if self._fixed is not None or not has_year or word in ("z", "utc"):
            times.zoned[:] = True
            if usual == _NO_OFFSET:
                times.flag(times.zoned, UNKNOWN_ZONE)
            else:
                times.whole -= usual
            return
        quarters = times.whole // _QUARTER_HOUR
        starts, lengths = runs_of(quarters)
        distinct, members = np.unique(quarters[starts], return_inverse=True)
        local = distinct * _QUARTER_HOUR
        first, second = (
            np.where((_words(one) == word).fill_null(False), local - _seconds(one), _NO_OFFSET)[members]
            for one in self._passes_of(local)
        )
        named = np.minimum(first, second)
        # Moscow called both passes MSK in 2014. There the name tells nothing, and the time stays a local one.
        telling = (first == second) | (np.maximum(first, second) == _NO_OFFSET)
        offsets = np.where(named == _NO_OFFSET, usual, np.where(telling, named, 0))
        times.zoned = np.repeat(telling, lengths)
        times.flag(np.repeat(offsets == _NO_OFFSET, lengths), UNKNOWN_ZONE)
        times.whole -= np.repeat(offsets, lengths)

    def to_utc(self, times: Instants, source: int = 0) -> None:
        """Take the dates that name no offset as local times of this zone."""
        places = np.flatnonzero(~times.zoned & (times.flaws == 0))
        if self._fixed == 0 or not len(places):
            return
        if self._fixed is not None:
            times.whole[places] -= self._fixed
            return
        local = times.whole[places]
        first, second = self._passes_of(local)
        times.flaws[places[first.is_null().to_numpy()]] = SKIPPED_HOUR
        times.whole[places] = _seconds(first)
        repeated = (first != second).arg_true().to_numpy()
        if self._repeated_hour is None:
            times.flaws[places[repeated]] = REPEATED_HOUR
        elif self._repeated_hour != "first":
            if self._repeated_hour == "row-order":
                repeated = repeated[self._passes.are_second(local, repeated, source)]
            times.whole[places[repeated]] = _seconds(second.gather(repeated))

    def _passes_of(self, local: NDArray[np.int64]) -> list[pl.Series]:
        """The earlier and the later date that each local time can mean; null where the clocks skip it."""
        dates = pl.Series(local * 1000).cast(pl.Datetime("ms"))
        return [
            dates.dt.replace_time_zone(self.name, ambiguous=pl.Series([which]), non_existent="null")
            for which in ("earliest", "latest")
        ]


def _words(dates: pl.Series) -> pl.Series:
    return dates.dt.to_string("%Z").str.to_lowercase()


def _seconds(dates: pl.Series) -> NDArray[np.int64]:
    return dates.to_physical().fill_null(0).to_numpy() // 1000
