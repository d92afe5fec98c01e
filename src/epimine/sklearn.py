"""Episodes as features for scikit-learn, which is the extra `epimine[sklearn]` and is imported nowhere else."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

import epimine
from epimine.api.cases import Windows, window_texts
from epimine.cases.classes import Cases
from epimine.cases.features import Window, feature_name, supports_at_windows
from epimine.cases.search import SearchSettings
from epimine.cases.selection import select
from epimine.counting.measures import GROUPS, MeasureName, is_endless, measure_of
from epimine.counting.scope import Scope
from epimine.episodes import Episode, parse
from epimine.errors import EpimineError, whole_number
from epimine.log.eventlog import EventLog
from epimine.log.options import Ties
from epimine.runtime.arrays import Longs
from epimine.runtime.messages import silenced

try:
    from joblib import effective_n_jobs
    from scipy import sparse
    from sklearn import get_config
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
    from threadpoolctl import threadpool_limits
except ImportError as error:
    raise ImportError("epimine.sklearn needs scikit-learn. Install it with: pip install 'epimine[sklearn]'") from error

__all__ = ["EpisodeVectorizer"]

Samples = Iterable[Iterable[Any]]
_Feature = tuple[Episode, str]  # with the text of its window
_SAMPLE_FORM = "Each sample must be a list of types, or of (time, type) pairs"


class VectorizerError(EpimineError, ValueError):
    """It is also what scikit-learn raises for a bad parameter or bad data."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        with silenced():  # a note on reading would come again for every fold and every call
            yield
    except EpimineError as error:
        raise VectorizerError(*error.args) from error


class EpisodeVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn sequences of events into a sparse matrix with a column for each of the episodes that `fit` chose.

    A sample is a list of types, whose times are then their positions, or a list of (time, type) pairs.

    Parameters
    ----------
    window
        An occurrence lasts less than this: a number, a duration such as "5m" for dates, "inf", or a list of those.
    top
        The most columns.
    max_size
        The most steps in an episode.
    measure
        What `transform` counts. The default gives 1 if the sample holds the episode, and 0 if not.
    ties
        Whether pairs with one time are simultaneous ("unordered") or follow each other as listed ("row-order").
    n_jobs
        How many threads count. None means 1, and -1 all cores.

    Attributes
    ----------
    episodes_, windows_
        For each column, the text of its episode and of its window.

    Examples
    --------
    >>> from epimine.sklearn import EpisodeVectorizer
    >>> samples = [["pay", "ship"], ["ship", "pay"]] * 10
    >>> vectorizer = EpisodeVectorizer().fit(samples, [0, 1] * 10)
    >>> vectorizer.get_feature_names_out().tolist()
    ['ship -> pay']
    >>> vectorizer.transform([["ship", "wait", "pay"], ["pay"]]).toarray().tolist()
    [[1], [0]]
    """

    def __init__(
        self,
        window: Windows = "inf",
        top: int = 100,
        *,
        max_size: int = 3,
        measure: MeasureName = GROUPS.name,
        ties: Ties = "unordered",
        n_jobs: int | None = None,
    ) -> None:
        self.window = window
        self.top = top
        self.max_size = max_size
        self.measure = measure
        self.ties = ties
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        """Choose the episodes that best tell the classes `y` apart, or without `y` the most frequent closed ones."""
        with _as_value_errors():
            self._choose(*_read_samples(X, self.ties), y)
        return self

    def fit_transform(self, X: Samples, y: ArrayLike | None = None) -> Any:
        """As `fit` and then `transform`, but the samples are read once."""
        with _as_value_errors():
            samples = _read_samples(X, self.ties)
            self._choose(*samples, y)
            return self._matrix(*samples)

    def transform(self, X: Samples) -> Any:
        """A CSR matrix with a row for each sample. Each row depends on its own sample alone."""
        check_is_fitted(self)
        with _as_value_errors():
            return self._matrix(*_read_samples(X, self.ties))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The names that `epimine.features` gives those columns. The input has no features, so it ignores them."""
        check_is_fitted(self)
        has_several = len(window_texts(self.window)) > 1
        pairs = zip(self.episodes_, self.windows_, strict=True)
        return np.array([feature_name(parse(text), window, has_several) for text, window in pairs], object)

    def _choose(self, log: EventLog, sample_of_group: Longs, count: int, y: ArrayLike | None) -> None:
        top, max_size = whole_number(self.top, "--top"), whole_number(self.max_size, "--max-size")
        measure, threads = measure_of(self.measure), effective_n_jobs(self.n_jobs)
        if not len(log):
            raise EpimineError(f"There are no events to choose episodes from. {_SAMPLE_FORM}.")
        windows = [_window_on(log, text, measure.name) for text in window_texts(self.window)]
        first_classes, rankings = _each_against_the_rest(y, count), []
        for is_first in first_classes:
            share = math.ceil(top / len(first_classes))
            settings = SearchSettings(share, max_size, is_strict=False, with_absences=measure.allows_gaps)
            with threadpool_limits(threads, "blas"):
                rows = select(Cases(log, sample_of_group, is_first), windows, settings, threads).rows
            rankings.append([(row.episode, row.window.text) for row in rows])
        if not any(rankings):  # also where no episode tells the classes apart at all, since a model needs columns
            rankings = [_most_frequent(log, window, top, max_size, threads) for window in windows]
        chosen = list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*rankings)))))[:top]
        self.episodes_ = [episode.text for episode, _ in chosen]
        self.windows_ = [window for _, window in chosen]

    def _matrix(self, log: EventLog, sample_of_group: Longs, count: int) -> Any:
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        shape = count, len(self.episodes_)
        if not len(log):  # then nothing tells whether the times are dates
            return kind(shape, dtype=np.int64)
        windows = {text: _window_on(log, text, self.measure) for text in set(self.windows_)}
        pairs = [(parse(text), windows[window]) for text, window in zip(self.episodes_, self.windows_, strict=True)]
        groups, columns, supports = supports_at_windows(log, pairs, effective_n_jobs(self.n_jobs))
        supports = supports.astype(np.float64) if supports.dtype == object else supports
        # Several of scikit-learn's models take only 32-bit indexes.
        places = sample_of_group[groups].astype(np.int32), columns.astype(np.int32)
        return kind((supports, places), shape=shape)


def _each_against_the_rest(y: ArrayLike | None, count: int) -> list[NDArray[np.bool_]]:
    """For each comparison, which samples are its first class. Two classes need only one."""
    if y is None:
        return []
    y = column_or_1d(y, warn=True)
    check_consistent_length(range(count), y)
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) < 2:
        raise EpimineError("y has only one class. Give two or more, or no y for the most frequent episodes.")
    return [y == each for each in (classes[1:] if len(classes) == 2 else classes)]


def _most_frequent(log: EventLog, window: Window, top: int, max_size: int, threads: int) -> list[_Feature]:
    length = "inf" if window.scope.window is None else log.clock.describe(window.scope.window)
    found = epimine.mine(
        log, window=length, measure=GROUPS.name, top=top, max_size=max_size, keep="closed", threads=threads
    )
    return [(parse(text), window.text) for text in found["episode"]]


def _window_on(log: EventLog, text: str, measure: MeasureName) -> Window:
    """The tick depends on which samples come together. Rounding the window up to it changes no occurrence."""
    clock, length = log.clock, text
    if not is_endless(text):
        length = clock.describe(math.ceil(clock.length(text, "--window") / clock.tick))
    return Window(text, Scope.of_log(log, length, measure))


def _read_samples(samples: Samples, ties: Ties) -> tuple[EventLog, Longs, int]:
    """The log, the sample that each of its groups is, and how many samples there are. An empty one is no group."""
    if isinstance(samples, str | bytes) or not isinstance(samples, Iterable) or hasattr(samples, "columns"):
        raise EpimineError(f"X must be a list of samples, not a {type(samples).__name__}. {_SAMPLE_FORM}.")
    sequences = [_events_of(sample, place) for place, sample in enumerate(samples)]
    lengths = np.array(list(map(len, sequences)), np.int64)
    events = list(chain.from_iterable(sequences))
    owners = np.repeat(np.arange(len(lengths)), lengths)
    kinds = {issubclass(kind, tuple | list | np.ndarray) for kind in set(map(type, events))}
    times: Any = np.arange(len(events)) - (np.cumsum(lengths) - lengths)[owners]
    if True in kinds:
        if False in kinds or set(map(len, events)) != {2}:
            raise EpimineError(f"{_SAMPLE_FORM}, and all of the same kind.")
        times, events = [time for time, _ in events], [name for _, name in events]
    # Groups are sorted by name, so names of one width keep them in the order of the samples.
    names = pl.Series(np.arange(len(lengths))).cast(pl.String).str.zfill(len(str(len(lengths))))
    columns = {"sample": names.gather(owners), "time": _column(times), "type": _column(events)}
    for role in ("time", "type"):
        if columns[role].has_nulls():
            place = owners[columns[role].is_null().arg_max()]
            raise EpimineError(f"{_SAMPLE_FORM}, but sample {place} has an event without a {role}.")
    log = epimine.read(pl.DataFrame(columns), time="time", event="type", by="sample", ties=ties)
    return log, np.flatnonzero(lengths), len(lengths)


def _events_of(sample: Any, place: int) -> Sequence[Any]:
    if isinstance(sample, str | bytes | dict | set) or not isinstance(sample, Iterable):
        mend = " Split a text with list(text) or text.split()." if isinstance(sample, str) else ""
        raise EpimineError(f"{_SAMPLE_FORM}, but sample {place} is a {type(sample).__name__}.{mend}")
    return sample.tolist() if isinstance(sample, np.ndarray) and sample.dtype.kind != "M" else list(sample)


def _column(values: Any) -> pl.Series:
    """Mixed values take the type that holds them all, as 1 and 1.5 do."""
    if len(values) and isinstance(values[0], np.datetime64):
        return pl.Series(np.array(values, "datetime64[ns]"))
    column = pl.Series(values, strict=False)
    return column.fill_nan(None) if column.dtype.is_float() else column
