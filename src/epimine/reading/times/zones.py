"""Time zones: names such as EST, and local times in the user's zone."""

from datetime import datetime

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.text import shown
from epimine.reading.times.instants import REPEATED_HOUR, SKIPPED_HOUR, Instants

# Only names with one meaning in common use. CST, IST and BST have several, and take theirs from --timezone.
_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "aest": 10, "aedt": 11}


class Zone:
    """The user's time zone, if any."""

    def __init__(self, name: str | None, repeated_hour: str | None = None) -> None:
        self.name, self._repeated_hour = name, repeated_hour
        self._last_repeated, self._second_pass = -(2**63), False
        self.offsets = {word: hours * 3600 for word, hours in _HOURS.items()}
        if name is None:
            return
        seasons = pl.Series([datetime(2024, 1, 15), datetime(2024, 7, 15)])
        try:
            local = seasons.dt.replace_time_zone(name)
            self.name = local.dtype.time_zone  # type: ignore[attr-defined]
            words = local.dt.to_string("%Z").str.to_lowercase()
        except (pl.exceptions.PolarsError, UnicodeError):
            self.name = None
        if self.name is None:
            raise EpimineError(f"--timezone {shown(name)} is not known. Name one like Europe/Paris or UTC.")
        self.offsets |= zip(words, seasons.dt.epoch("s") - local.dt.epoch("s"), strict=True)

    def to_utc(self, times: Instants) -> None:
        """Take the dates that name no offset as local times of this zone."""
        places = np.flatnonzero(~times.zoned & (times.flaws == 0))
        if self.name in (None, "UTC") or not len(places):
            return
        local = pl.Series(times.whole[places] * 1000).cast(pl.Datetime("ms"))
        first, second = (
            local.dt.replace_time_zone(self.name, ambiguous=which, non_existent="null").to_physical() // 1000
            for which in (pl.Series(["earliest"]), pl.Series(["latest"]))
        )
        times.flaws[places[first.is_null().to_numpy()]] = SKIPPED_HOUR
        times.whole[places] = first.fill_null(0).to_numpy()
        repeated = (first != second).arg_true()
        for place, later in zip(places[repeated.to_numpy()], second.gather(repeated), strict=True):
            if self._repeated_hour is None:
                times.flaws[place] = REPEATED_HOUR
            elif self._is_second_pass(later):
                times.whole[place] = later

    def _is_second_pass(self, time: int) -> bool:
        if self._repeated_hour != "row-order":
            return self._repeated_hour == "second"
        same_night = abs(time - self._last_repeated) < 86_400
        self._second_pass = same_night and (self._second_pass or time < self._last_repeated)
        self._last_repeated = time
        return self._second_pass
