"""From bytes to whole lines of text, and from a column's values to names."""

import codecs
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.build import compact, dictionary_of
from epimine.runtime.strings import from_buffers

MAX_LINE = 16 << 20  # characters

# Stands for bytes that the encoding cannot decode, so that their row can be named. Unicode keeps it out of real text.
UNDECODED = "\ufdd0"
ENCODING_MEND = "Give the file's encoding with --encoding, such as cp1252 or utf-16."
codecs.register_error("epimine.mark", lambda error: (UNDECODED, error.end))

_SAMPLE = 2_000
_PADDING = r"^[\s\x00\u200b\ufeff]+|[\s\x00\u200b\ufeff]+$"


def decode(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """Text without byte-order marks, in which every line end is a line feed."""
    try:
        "".encode(encoding)
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("epimine.mark"), translate=True)
    except (LookupError, TypeError, ValueError) as error:
        raise EpimineError(f"--encoding {encoding} is not known. Try utf-8, cp1252, latin-1 or utf-16.") from error
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).replace("\ufeff", "")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise EpimineError(f"{name} is not {encoding} text: {error}. {ENCODING_MEND}") from error


def line_blocks(texts: Iterable[str], name: str) -> Iterator[str]:
    """The whole lines of each piece of text as soon as it arrives. Every block ends with a line feed."""
    unfinished: list[str] = []
    length = 0
    for text in texts:
        end = text.rfind("\n") + 1
        if length + (text.find("\n") if end else len(text)) > MAX_LINE:
            raise EpimineError(f"{name} has a line longer than the limit of {MAX_LINE:,} characters. Is it a log?")
        if end:
            yield "".join([*unfinished, text[:end]])
            unfinished, length = [], 0
        unfinished.append(text[end:])
        length += len(text) - end
    if length:
        yield "".join([*unfinished, "\n"])


def lines_of(block: str) -> pl.Series:
    """The lines of a block, as views of one buffer: splitting the text would copy each of them twice."""
    text = np.frombuffer(block.encode(), np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    lines_and_ends = from_buffers(np.append(0, ends[:, None] + [0, 1]), text)
    return lines_and_ends.gather_every(2).alias("line")


def as_text(values: pl.Series) -> pl.Series:
    """Values of any type as a user would write them: 7.0, which is how pandas holds 7 beside a gap, is 7."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_decimal():
        return without_trailing_zeros(values.cast(pl.String))
    if values.dtype == pl.Binary:
        distinct = values.drop_nulls().unique()
        texts = pl.Series([_bytes_as_text(value) for value in distinct], dtype=pl.String)
        return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    if values.dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise EpimineError(
            f"The column {values.name!r} holds {values.dtype}, which is not text, a number or a date. Name another."
        ) from error


def without_trailing_zeros(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")


def _bytes_as_text(value: bytes) -> str:
    """Text if it is text, and else hexadecimal, as for a UUID. Ids that differ must still differ once tidied."""
    text = value.decode(errors="surrogateescape")
    unpadded = text.rstrip("\0")  # of a field of fixed width
    has_one_padding = unpadded == text or (unpadded != "" and unpadded == unpadded.strip())
    if has_one_padding and re.sub(r"[\t\n\r\u00a0]", "", unpadded).isprintable():
        return unpadded
    return f"0x{value.hex()}"


def tidy(texts: pl.Series) -> pl.Series:
    """Names without padding or no-break spaces, and with their accents composed. A null becomes ""."""
    texts = texts.fill_null("")
    if not texts.str.contains(r"^ | $|[^ -~]").any():
        return texts
    return texts.str.replace_all(_PADDING, "").str.replace_all("[\u00a0\u202f]", " ").str.normalize("NFC")


def tidy_one(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\u00a0", " ").replace("\u202f", " ").strip())


def by_distinct(texts: pl.Series, change: Callable[[pl.Series], pl.Series]) -> tuple[pl.Series, pl.Series]:
    """`change` of each text, worked out once for each distinct one; and those results, of which some may repeat."""
    if _are_mostly_distinct(texts):  # as messages are; matching them up again would cost more
        changed = change(texts)
        return changed, changed
    distinct = texts.unique()
    changed = change(distinct)
    return texts if changed.equals(distinct) else texts.replace_strict(distinct, changed), changed


def tidy_compactly(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """As `by_distinct` of `tidy`. Texts may come as a Categorical, and so be hashed only once.

    That is only if all are tidy, valid and not empty, so that no later check needs their text.
    """
    if len(texts) > _SAMPLE and not (texts.has_nulls() or _are_mostly_distinct(texts)):
        coded = compact(texts)
        distinct = dictionary_of(coded)
        if tidy(distinct).equals(distinct) and not distinct.str.contains(f"^$|{UNDECODED}").any():
            return coded, distinct
    return by_distinct(texts, tidy)


def _are_mostly_distinct(texts: pl.Series) -> bool:
    return texts.head(_SAMPLE).n_unique() > _SAMPLE // 2


def shown(value: object) -> str:
    """A user's value for a message."""
    text = str(value).replace(UNDECODED, "\ufffd")
    return repr(text if len(text) <= 80 else text[:80] + "…")
