"""Messages become types: what varies from one to the next is masked, and every other word stays."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import polars as pl

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.text import by_distinct, shown, tidy
from epimine.reading.values import MASK, refined, value_pattern, with_zeros

COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"

_ROWS_PER_TASK = 2_000
_MOST_REMEMBERED = 5_000


def check_pattern(pattern: str, option: str) -> None:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error: ")), "error: it is too large")
        raise EpimineError(
            f"{option} {shown(pattern)} is not a regular expression: {cause.removeprefix('error: ')}."
        ) from error


def check_masks(options: ReadOptions) -> None:
    for option, patterns in (("--mask", options.mask), ("--no-mask", options.no_mask)):
        for pattern in patterns or ():
            check_pattern(pattern, option)
            if pl.Series([""]).str.contains(pattern).item():
                raise EpimineError(f"{option} {shown(pattern)} matches empty text, and so everywhere. Write + for *.")


class Templates:
    """Makes the types of one input's messages, batch by batch."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._refinements: dict[str, str] = {}

    def types_of(self, messages: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The tidy template of each message's first line, as `by_distinct` gives them."""
        has_patterns = self._options.mask or self._options.no_mask  # which may look at the digits
        messages = messages.fill_null("") if has_patterns else with_zeros(messages)
        return by_distinct(messages, lambda texts: tidy(self._templates(texts)))

    def _templates(self, messages: pl.Series) -> pl.Series:
        """`--no-mask` applies first, then `--mask`, and then the usual masks."""
        options, line = self._options, pl.first().str.replace_all(rf"(?s)\n.*|{COLOUR_CODE}", "")
        patterns = [*(options.mask or ()), value_pattern(options.mask_version)]
        if not options.no_mask:
            found = on_all_cores(messages.to_frame(), _masked(line, patterns)).to_series()
            distinct = found.unique()
            return found.replace_strict(distinct, self._refined(distinct))

        # A line break holds the place of each kept text, and the pieces between are masked apart.
        keep = "|".join(f"(?:{pattern})" for pattern in options.no_mask)
        pieces = line.str.replace_all(keep, "\n").str.split("\n").list.eval(_masked(pl.element(), patterns))
        kept = line.str.extract_all(keep).list.join("\n")
        pairs = on_all_cores(messages.to_frame(), pieces.list.join("\n").alias("masked"), kept.alias("kept"))
        distinct_pairs = pairs.drop_nulls().unique()
        whole = map(_put_back, self._refined(distinct_pairs["masked"]), distinct_pairs["kept"])
        distinct_pairs = distinct_pairs.with_columns(template=pl.Series(list(whole), dtype=pl.String))
        return pairs.join(distinct_pairs, on=["masked", "kept"], how="left", maintain_order="left")["template"]

    def _refined(self, texts: pl.Series) -> pl.Series:
        """The second pass has many rules, which cost as much on a few texts as on hundreds. Most texts come again."""
        if len(texts) > _MOST_REMEMBERED:
            return refined(texts, self._options.mask_version)
        known, listed = self._refinements, texts.to_list()
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        if new := [text for text in listed if text not in known]:
            known.update(zip(new, refined(pl.Series(new), self._options.mask_version), strict=True))
        return pl.Series([known[text] for text in listed], dtype=pl.String)


def _masked(text: pl.Expr, patterns: Sequence[str]) -> pl.Expr:
    for pattern in patterns:
        text = text.str.replace_all(pattern, MASK)
    return text


def _put_back(masked: str, kept: str) -> str:
    return "".join(chain.from_iterable(zip_longest(masked.split("\n"), kept.split("\n"), fillvalue="")))


def on_all_cores(frame: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
    """`frame.select(columns)`, for expressions that work row by row and are slow enough to share out."""
    tasks = min(pl.thread_pool_size(), frame.height // _ROWS_PER_TASK)
    if tasks < 2:
        return frame.select(columns)
    parts = frame.iter_slices(-(-frame.height // tasks))
    return pl.concat(pl.collect_all([part.lazy().select(columns) for part in parts], engine="in-memory"))
