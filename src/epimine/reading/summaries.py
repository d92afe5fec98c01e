"""The rows of totals and of units that people add to a table. They have no time, and are no events."""

import numpy as np
import polars as pl

from epimine.reading.table import Piece, Request, Roles
from epimine.reading.text import as_text

_TOTAL = r"(?i)^(?:(?:grand |sub-?)?totals?|sum):?$"
_UNIT = r"(?i)^(?:-*|\[\D*\]|\(\D*\)|[mun]?s|sec|min|h|utc|text|(?:yyyy|dd|mm|hh)[-/.:][-/.: ymdhs]+)$"


def without_summaries(piece: Piece, roles: Roles, request: Request) -> Piece:
    times = piece.frame[roles.time[0]]
    if times.dtype != pl.String:
        return piece
    # A comparison is far quicker than a pattern, and rules out every time that begins with a digit.
    if not times.has_nulls() and "0" <= str(times.min()) <= str(times.max()) < ":":
        return piece
    places = ((times < "0") | (times >= ":")).fill_null(True).arg_true()
    time, kind = (as_text(piece.frame[role[0]].gather(places)).fill_null("").str.strip_chars() for role in roles[:2])
    is_total = time.str.contains(_TOTAL) | ((time == "") & kind.str.contains(_TOTAL))
    is_first = pl.Series(piece.rows[places.to_numpy()] == 1)
    is_units = is_first & time.str.contains(_UNIT) & kind.str.contains(_UNIT)
    keep = np.ones(piece.frame.height, bool)
    for found, what in ((is_total, "the totals"), (is_units, "the units below the header")):
        if found.any():
            request.note(f"Left out {what} of {request.name}.")
            keep[places.filter(found).to_numpy()] = False
    return piece if keep.all() else piece.filter(keep, ())
