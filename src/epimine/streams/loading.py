"""`--load`: the result of saved counters."""

import os
from collections.abc import Sequence

from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.log.options import ReadOptions, event_options
from epimine.streams.plan import Plan
from epimine.streams.stream_counter import StreamCounter

_COUNTING_OPTIONS = ("max_gap", "last", "episodes", "approximate_in", "per_group", "both_strands")


def loaded(paths: Sequence[str | os.PathLike[str]], memory: str | int | None, threads: int | None) -> StreamCounter:
    """The counters of the files, merged in their order."""
    if not paths:
        raise EpimineError("--load needs a checkpoint. Name one.")
    counter = StreamCounter.load(paths[0], memory=memory, threads=threads)
    for path in paths[1:]:
        later = StreamCounter.load(path, memory=memory, threads=threads)
        try:
            counter.merge(later)
        except EpimineError as error:
            raise EpimineError(f"Cannot add {os.fspath(path)} to what comes before it. {error.args[0]}") from error
    return counter


def require_own_options(counter: StreamCounter, asked: Plan, has_size: bool, reading: ReadOptions) -> None:
    """A saved counter cannot heed options, so those that are given must be its own."""
    given = [name for name in _COUNTING_OPTIONS if getattr(asked, name)]
    differing = asked.differences(counter.plan, ["max_size", *given] if has_size else given)
    stored, now = counter.read_with or {}, event_options(reading)
    differing += [flag_of(name) for name in reading.given if name not in now or now[name] != stored.get(name)]
    if differing:
        raise EpimineError(
            f"--load gives the counts as they were saved, so it cannot apply another {' and '.join(differing)}. "
            "Leave that out, or count the input again."
        )
