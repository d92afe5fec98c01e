"""Notes, warnings and progress, all for standard error. They go through the `epimine` logger."""

import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from epimine.keywords import for_reader

logger = logging.getLogger("epimine")

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 5.0
# Control codes, line separators and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def whole_percent(share: float) -> str:
    """Rounded, but never to none or all of what is not."""
    text = f"{share:.0%}"
    if 0 < share < 1:
        return {"0%": "<1%", "100%": ">99%"}.get(text, text)
    return text


def note(text: str) -> None:
    """Say something that the command line prints and a Python program sees only if it asks the logger."""
    logger.info("%s", printable(for_reader(text)))


def warn(text: str) -> None:
    """Say something that every user should see, such as what changes the meaning of a result."""
    logger.warning("%s", printable(for_reader(text)))


class _OwnThread(threading.local):
    is_silenced = False
    whole_job: "Progress | None" = None


_own = _OwnThread()
logger.addFilter(lambda record: not _own.is_silenced)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop this thread's notes, warnings and progress, for work that would only repeat them."""
    was_silenced, _own.is_silenced = _own.is_silenced, True
    try:
        yield
    finally:
        _own.is_silenced = was_silenced


class Progress:
    """A bar on a terminal and occasional notes elsewhere. Quick work, and work with no label, shows nothing."""

    def __init__(self, label: str | None, total: int | None) -> None:
        self._label, self._total = label, total
        self._done = 0
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Any = None

    def advance(self, steps: int = 1, detail: str = "") -> None:
        self._done += steps
        if self._label is not None and _own.whole_job is not None and _own.whole_job is not self:
            _own.whole_job.advance(
                0, f"{self._label}: {self._done:,} of {self._total:,}" if self._total else self._label
            )
            return
        if self._label is None or _own.is_silenced or time.monotonic() < self._due:
            return
        text = printable(f"{self._label}, {detail}" if detail else self._label)
        if sys.stderr.isatty():
            self._draw(text)
        elif self._done or not self._total:  # "0 of 1" would say nothing
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            note(f"{text}: {self._done:,} of {self._total:,}" if self._total else text)

    def _draw(self, text: str) -> None:
        if self._bar is None:
            from rich import progress as bars
            from rich.console import Console

            columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
            self._bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(text, total=self._total)
            self._bar.start()
        self._bar.update(0, completed=self._done, description=text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


@contextmanager
def progress(label: str | None, total: int | None = None) -> Iterator[Progress]:
    shown = Progress(label, total)
    try:
        yield shown
    finally:
        shown.close()


@contextmanager
def progress_of_steps(label: str) -> Iterator[Progress]:
    """For a job of many steps, each perhaps too quick to show its own progress. This shows theirs as its detail."""
    with progress(label) as shown:
        outer, _own.whole_job = _own.whole_job, shown
        try:
            yield shown
        finally:
            _own.whole_job = outer
