"""Episodes: the tree, its notation and its sub-episodes. Nothing here knows about logs."""

from epimine.episodes.notation import parse, parse_all, parse_asked
from epimine.episodes.tree import Episode, Shape, event, parallel, quote, serial, simultaneous

__all__ = [
    "Episode",
    "Shape",
    "event",
    "parallel",
    "parse",
    "parse_all",
    "parse_asked",
    "quote",
    "serial",
    "simultaneous",
]
