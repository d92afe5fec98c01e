"""Columns of episodes as columns of lists."""

import polars as pl

from epimine.episodes import Episode, Shape, parse

# Most results have only types that need no quotes, and are split without the parser, which is far slower.
_WORD = r'(?:[^\s{},&"|!\[-]|-\w)+'
_TYPE = rf"{_WORD}(?: +{_WORD})*"
_PLAIN_SERIAL = rf"^{_TYPE}(?: -> {_TYPE})*$"
_PLAIN_PARALLEL = rf"^\{{{_TYPE}(?:, {_TYPE})+\}}$"


def step_lists(texts: pl.Series, *, flat: bool) -> pl.Series:
    """The steps of each episode, or with `flat` the type of each of its events."""
    text = pl.col("text")
    split = pl.when(text.str.contains(_PLAIN_SERIAL)).then(text.str.split(" -> "))
    members = text.str.strip_chars("{}").str.split(", ") if flat else pl.concat_list(text)
    lists = split.when(text.str.contains(_PLAIN_PARALLEL)).then(members)
    table = texts.cast(pl.String).to_frame("text").with_columns(lists=lists)
    others = table.filter(pl.col("lists").is_null())["text"].drop_nulls().unique()
    if others.is_empty():
        return table["lists"].alias(texts.name)
    parsed = pl.Series("parsed", [_list_of(parse(each), flat) for each in others], pl.List(pl.String))
    table = table.join(pl.DataFrame([others, parsed]), on="text", how="left", maintain_order="left")
    return table.select(pl.coalesce("lists", "parsed").alias(texts.name)).to_series()


def _list_of(episode: Episode, flat: bool) -> list[str]:
    if flat:
        return list(episode.types)
    return [step.name if step.shape is Shape.EVENT else step.text for step in episode.steps]
