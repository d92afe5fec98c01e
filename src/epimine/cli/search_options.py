"""The flags that choose episodes, for `mine` and `rules`. They are made from the fields of `SearchOptions`."""

from dataclasses import Field, field, fields, make_dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from cyclopts import Group, Parameter

from epimine.cli.options import OptionalWhole, Whole
from epimine.search.options import SearchOptions

# How Cyclopts is to take the types that it would round or misread.
_FLAG_TYPES = {int: Whole, int | None: OptionalWhole, Fraction | None: str | None, tuple[str, ...]: list[str] | None}


def _flag_of(option: Field[Any]) -> tuple[str, Any, Any]:
    kind: Any = get_args(option.type)[0] if get_origin(option.type) is Annotated else option.type
    if option.default is True:
        word = option.name.replace("_", "-")
        kind = Annotated[bool, Parameter(name=f"--{word}", negative=f"--no-{word}", show_default=False)]
    else:
        kind = _FLAG_TYPES.get(kind, kind)
    return option.name, kind, field(default=None if option.default == () else option.default)


if TYPE_CHECKING:
    SearchFlags = SearchOptions
else:
    SearchFlags = make_dataclass(
        "SearchFlags",
        map(_flag_of, fields(SearchOptions)),
        # Cyclopts would take a class of no module of ours for a built-in type.
        namespace={"__doc__": SearchOptions.__doc__, "__module__": __name__},
        frozen=True,
        kw_only=True,
    )

Search = Annotated[SearchFlags, Parameter(name="*", group=Group("Episodes", sort_key=2))]
TOP_SERIAL = SearchFlags()
