"""Episodes: the tree, its notation and its sub-episodes. Nothing here knows about logs."""

from epimine.episodes.notation import parse, parse_all, parse_asked, refuse_unquoted_types
from epimine.episodes.tree import Bounds, Episode, Link, Shape, event, parallel, pattern, quote, serial, simultaneous

__all__ = [
    "Bounds",
    "Episode",
    "Link",
    "Shape",
    "event",
    "parallel",
    "parse",
    "parse_all",
    "parse_asked",
    "pattern",
    "quote",
    "refuse_unquoted_types",
    "serial",
    "simultaneous",
]
