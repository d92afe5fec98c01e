"""A model of causes as JSON. Kernels index by what it holds, so nothing in a file is taken on trust."""

import json
import math
from dataclasses import asdict, fields
from fractions import Fraction
from itertools import pairwise
from typing import Any

import polars as pl

from epimine.causality.lags import MOST_TICKS
from epimine.causality.links import ROOTS_SCHEMA, CausalLink
from epimine.causality.topology import NO_TOPOLOGY
from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.options import STORED_OPTIONS, ReadOptions, event_options
from epimine.runtime.model_files import CAUSES_FORMAT, check_keys

VERSION = 1

_FINEST_TICK = Fraction(1, 10**9)
_KEYS = ("tick", "dated", "window", "span", "reading", "types", "links", "groups", "roots", "topology")
_LINK_KEYS = tuple(each.name for each in fields(CausalLink))


def text_of(parts: dict[str, Any]) -> str:
    """The file for a model's fields, with a line for each key and for each link."""
    clock, types, topology = parts["clock"], parts["types"], parts["topology"]
    links = [asdict(link) | {"cause": types[link.cause], "effect": types[link.effect]} for link in parts["links"]]
    record = {
        "format": CAUSES_FORMAT,
        "version": VERSION,
        "tick": str(clock.tick),
        "dated": clock.dated,
        **{name: parts[name] for name in ("window", "span", "reading", "types")},
        "links": [],
        "groups": parts["groups"].to_list(),
        "roots": parts["roots"].to_dict(as_series=False),
        "topology": None if topology is None else topology.rows(),
    }
    lines = {key: json.dumps(value, ensure_ascii=False) for key, value in record.items()}
    lines["links"] = "[" + ",".join(f"\n    {json.dumps(link, ensure_ascii=False)}" for link in links) + "\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {line}' for key, line in lines.items()) + "\n}"


def fields_of(record: dict[str, Any]) -> dict[str, Any]:
    """A model's fields, from the JSON object of its file."""
    check_keys(record, "The file", _KEYS, ("format", "version"))
    check_keys(record["reading"], '"reading"', (), STORED_OPTIONS)
    try:
        return _checked_fields(record)
    except (TypeError, ValueError, ArithmeticError, pl.exceptions.PolarsError) as error:
        raise EpimineError("A value is of the wrong kind. Write it again with `epimine causes --save`.") from error


def _checked_fields(record: dict[str, Any]) -> dict[str, Any]:
    clock, window = Clock(Fraction(record["tick"]), bool(record["dated"])), record["window"]
    _require(
        _FINEST_TICK <= clock.tick <= MOST_TICKS and _is_length(window) and _is_length(record["span"]),
        '"tick", "window" or "span"',
    )
    types, groups = (pl.Series(record[name], dtype=pl.String) for name in ("types", "groups"))
    _require(types.is_unique().all() and not types.has_nulls() and groups.is_unique().all(), '"types" or "groups"')
    codes = {name: code for code, name in enumerate(types)}
    links = [_link_of(link, f"Link {place}", codes, window) for place, link in enumerate(record["links"], 1)]
    _require(len({(link.cause, link.effect) for link in links}) == len(links), "A link that stands twice")

    check_keys(record["roots"], '"roots"', tuple(ROOTS_SCHEMA), ())
    roots = pl.DataFrame(record["roots"], ROOTS_SCHEMA).sort("type", "group")
    is_known = roots["type"].is_between(0, len(types) - 1) & roots["group"].is_between(0, len(groups) - 1)
    _require((is_known & roots["roots"].is_between(0, MOST_TICKS)).fill_null(False).all(), '"roots"')
    pairs = record["topology"]
    return {
        "clock": clock,
        "window": window,
        "span": record["span"],
        "types": list(codes),
        "groups": groups,
        "roots": roots,
        "links": links,
        "topology": None if pairs is None else pl.DataFrame(pairs, NO_TOPOLOGY.schema, orient="row"),
        "reading": event_options(ReadOptions(**record["reading"])),
    }


def _link_of(record: dict[str, Any], what: str, codes: dict[str, int], window: int) -> CausalLink:
    check_keys(record, what, _LINK_KEYS, ())
    _require(record["cause"] in codes and record["effect"] in codes, f"{what}'s cause or effect")
    figures: dict[str, Any] = {name: float(record[name]) for name in ("gain", "share", "across")}
    figures |= {"cause": codes[record["cause"]], "effect": codes[record["effect"]]}
    link = CausalLink(**record | figures)
    # An event's parent must come before it, and within a tick that is by the order of the types.
    least = 0 if link.cause < link.effect else 1
    are_lags = all(isinstance(lag, int) and 0 <= lag <= window for lag in (*link.edges, link.delay))
    are_rising = len(link.edges) > 1 and all(low < high for low, high in pairwise(link.edges))
    _require(are_lags and are_rising and link.edges[0] >= least, f"{what}'s edges or delay")
    has_shape = len(link.rates) in (1, 2) and all(len(rates) == len(link.edges) - 1 for rates in link.rates)
    _require(has_shape and all(0 <= rate < math.inf for rates in link.rates for rate in rates), f"{what}'s rates")
    return link


def _is_length(value: Any) -> bool:
    return isinstance(value, int) and 0 < value <= MOST_TICKS


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise EpimineError(f"{what} cannot be right. Write it again with `epimine causes --save`.")
