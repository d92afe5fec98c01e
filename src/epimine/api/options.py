"""The keywords that several public functions share, as a type checker, an editor and `help` see them."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from datetime import date
from decimal import Decimal
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, Literal, ParamSpec, TypedDict, TypeVar, cast, get_args

from epimine.episodes import Episode
from epimine.errors import EpimineError, did_you_mean
from epimine.log.clock import Duration
from epimine.log.options import DateOrder, InputFormat, ReadOptions, Ties
from epimine.runtime.precompile import precompiling_for_a_script
from epimine.search.options import Keep, Kind, SearchOptions, Share, TypeNames

Path = str | os.PathLike[str]
ColumnNames = str | int | Iterable[str | int]  # a pandas column may be named by a number
Texts = str | Iterable[str]
Episodes = str | Episode | Iterable[str | Episode]
Moment = str | float | Decimal | date


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, which says what each means."""

    time: ColumnNames | None
    event: ColumnNames | None
    by: ColumnNames | None
    by_file: bool
    where: Texts | None
    bins: Texts | None
    start: Moment | None
    end: Moment | None
    ties: Ties | None
    debounce: Duration | None
    until: str | None
    state: str | None
    min_duration: Duration | None
    max_duration: Duration | None
    with_ends: bool
    session_gap: Duration | None
    period: Duration | None
    in_order: bool
    resolution: Duration | None
    time_unit: Literal["s", "ms", "us", "ns"] | None
    time_format: str | None
    date_order: DateOrder | None
    timezone: str | None
    repeated_hour: Literal["first", "second", "row-order"] | None
    decimal_mark: Literal["point", "comma"] | None
    year: int | None
    templates: bool
    mask: Texts | None
    no_mask: Texts | None
    mask_version: Literal["0.1"] | None
    pattern: str | None
    tokens: Literal["chars", "words", "lines", "dna"] | None
    input_format: InputFormat | None
    separator: str | None
    header: str | None
    sheet: str | None
    encoding: str
    skip_bad_rows: bool


class SearchKeywords(TypedDict, total=False):
    """The fields of `SearchOptions`, which says what each means."""

    kind: Kind
    min_support: int | None
    min_frequency: Share | None
    top: int | None
    min_size: int
    max_size: int | None
    simultaneous: bool
    repeats: bool
    include: TypeNames | None
    exclude: TypeNames | None
    starts_with: str | None
    ends_with: str | None
    keep: Keep
    max_results: int


class ResourceKeywords(TypedDict, total=False):
    """What a search may use. `mine` says what each means."""

    threads: int | None
    memory: str | int | None
    client: Any  # Dask is optional, so its `Client` cannot be named
    scheduler: str | None
    spill_dir: Path | None


class MiningKeywords(SearchKeywords, ResourceKeywords):
    """Those of a function that searches."""


_DEFAULTS = {option.name: option.default for option in (*fields(ReadOptions), *fields(SearchOptions))}

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class UnknownKeywordError(EpimineError, TypeError):
    """It is also what Python raises for a keyword that a function lacks."""


def only(keywords: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that one of the records above names."""
    return {name: value for name, value in options.items() if name in keywords.__annotations__}


def public(function: Function) -> Function:
    """Spell out the shared keywords in a function's signature, and refuse any other keyword by name."""
    return cast(Function, _with_signature(function, _spelt_out(signature(function))))


def with_parameters_of(
    model: Callable[Arguments, Any],
) -> Callable[[Callable[..., Result]], Callable[Arguments, Result]]:
    """As `public`, for a function that passes all its arguments on to another public one."""

    def decorate(function: Callable[..., Result]) -> Callable[Arguments, Result]:
        returned = signature(function).return_annotation
        return _with_signature(function, signature(model).replace(return_annotation=returned))

    return decorate


def _spelt_out(declared: Signature) -> Signature:
    *parameters, last = declared.parameters.values()
    if last.kind is not Parameter.VAR_KEYWORD:
        return declared
    (keywords,) = get_args(last.annotation)
    for name, kind in keywords.__annotations__.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind))
    return declared.replace(parameters=parameters)


def _with_signature(function: Callable[..., Result], whole: Signature) -> Callable[..., Result]:
    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Result:
        if unknown := options.keys() - whole.parameters.keys():
            raise _unknown_keyword(min(unknown), function.__name__, list(whole.parameters))
        is_limited = options.get("threads") == 1 or options.get("memory") is not None
        with precompiling_for_a_script(is_limited):
            return function(*arguments, **options)

    checked.__signature__ = whole  # type: ignore[attr-defined]
    return checked


def _unknown_keyword(name: str, function: str, known: list[str]) -> UnknownKeywordError:
    if name in ReadKeywords.__annotations__:
        mend = " It says how to read a log: give it to `epimine.read`."
    else:
        mend = did_you_mean(name, known) or f" They are {', '.join(known)}."
    return UnknownKeywordError(f"{name!r} is not an option of `epimine.{function}`.{mend}")
