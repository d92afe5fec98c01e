"""Years for times that have none, as in syslog."""

from datetime import date

import numpy as np

from epimine.reading.times.dates import LEAP_YEAR, month_starts
from epimine.reading.times.instants import DAY, NO_LEAP_YEAR, NO_YEAR, ColumnError, Instants, runs_of

# Days are counted here as if every year were a leap year, so that a date has one number in all years.
_YEAR = 366
_LEAP_DAY = 59
_WEEK, _MONTH, _QUARTER = 7, 31, 92

Span = tuple[int, int]  # the earliest and the latest day


class Years:
    """Times run forward within a source, so January after December is in the next year.

    Sources come in any order: one may follow the last, as rotated files do, or lie beside it, as two hosts' logs do.
    """

    def __init__(self, first: int | None, days: tuple[int, ...]) -> None:
        self.first = first
        self.days = days  # the earliest, the latest and the last read
        self._source: int | None = None
        self._source_span: Span = (days[-1], days[-1]) if days else (0, 0)

    def fill(self, times: Instants, source: int) -> None:
        """Move the times flagged NO_YEAR to their years. Those that are far out of order keep the flaw."""
        places = np.flatnonzero(times.flaws == NO_YEAR)
        if not len(places):
            return
        first_day = int(month_starts(np.array([LEAP_YEAR * 12]))[0])
        all_dates = times.whole[places] // DAY - first_day
        starts, lengths = runs_of(all_dates)
        dates = all_dates[starts]
        if self._source is None and self.days:  # a log that is resumed goes on where it stopped
            self._source = source
        if source != self._source:
            day = self._opening_day(int(dates[0]), int(places[0]))
            self._source, self._source_span = source, (day, day)
            self.days = (*(self.days[:2] or (day, day)), day)
        last_year, last_date = divmod(self.days[-1], _YEAR)
        steps = np.diff(dates, prepend=last_date)
        turns = (steps < -_YEAR // 2).astype(np.int64) - (steps >= _YEAR - 5)
        years = last_year + np.cumsum(turns)
        days = years * _YEAR + dates
        # After a long silence, a date that the log has already passed may as well begin a second log.
        again = (turns > 0) & (steps + _YEAR > _QUARTER) & (days - _YEAR >= self.days[0] - _WEEK)
        doubtful = again | ((steps < -_MONTH) & (turns == 0))
        low, high = int(days.min()), int(days.max())
        self._source_span = min(self._source_span[0], low), max(self._source_span[1], high)
        self.days = min(self.days[0], low), max(self.days[1], high), int(days[-1])
        january, march = month_starts(years * 12), month_starts(years * 12 + 2)
        moves = np.where(dates <= _LEAP_DAY, january, march - (_LEAP_DAY + 1)) - first_day
        times.whole[places] += np.repeat(moves * DAY, lengths)
        lacking = (dates == _LEAP_DAY) & (march - january == _LEAP_DAY)
        times.flaws[places] = np.repeat(np.where(lacking, np.int8(NO_LEAP_YEAR), np.int8(0)), lengths)
        times.flaws[places[starts[doubtful]]] = NO_YEAR

    def _opening_day(self, day_in_year: int, place: int) -> int:
        """The day of a source's first time: at the source before if it can be, or else nearest to all before."""
        if not self.days:
            today = date.today()
            in_future = day_in_year > today.replace(year=LEAP_YEAR).timetuple().tm_yday
            self.first = self.first or today.year - int(in_future)
            return self.first * _YEAR + day_in_year
        earliest, latest, _ = self.days
        days = [year * _YEAR + day_in_year for year in range(earliest // _YEAR - 1, latest // _YEAR + 2)]
        near = [day for day in days if _distance(day, self._source_span) <= _WEEK]
        if len(near) > 1:
            raise ColumnError(
                place,
                f"has no year, and may be in {near[0] // _YEAR} or {near[-1] // _YEAR}, since the file before covers "
                "a whole year. Join the files into one if they follow each other, or else read them apart.",
            )
        return min(near or days, key=lambda day: (_distance(day, (earliest, latest)), abs(day - self.days[-1])))


def _distance(day: int, span: Span) -> int:
    return max(span[0] - day, day - span[1], 0)
