"""Holding Ctrl-C back for a moment, so that it never finds an item half counted."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from epimine.runtime.messages import warn

PATIENCE_SECONDS = 0.5
_WAITING = "Finishing the items in hand. Press Ctrl-C again to stop at once, without the counts."


@contextmanager
def uninterrupted() -> Iterator[None]:
    """The first Ctrl-C takes effect when the block ends, and a second at once. A long wait is explained."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held: threading.Timer | None = None

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal held
        if held:
            raise KeyboardInterrupt
        held = threading.Timer(PATIENCE_SECONDS, warn, [_WAITING])
        held.start()

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            held.cancel()
    if held:
        usual(signal.SIGINT, None)
