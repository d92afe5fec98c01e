"""Holding Ctrl-C back for a moment, so that it never finds an item half counted."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from epimine.runtime.messages import warn

SECONDS_BEFORE_EXPLAINING = 0.5
_WAITING = "Finishing the items in hand. Press Ctrl-C again to stop at once, without the counts."
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

_is_holding = False


@contextmanager
def uninterrupted() -> Iterator[None]:
    """The first signal to stop takes effect when the block ends, and a second at once. A long wait is explained.

    Only signals that have a handler in Python are held back. The command gives one to SIGTERM and SIGHUP.
    """
    global _is_holding
    if _is_holding or threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: handler for number in _STOP_SIGNALS if callable(handler := signal.getsignal(number))}
    held: list[int] = []
    explanation: threading.Timer | None = None

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal explanation
        if held:
            raise KeyboardInterrupt
        held.append(number)
        explanation = threading.Timer(SECONDS_BEFORE_EXPLAINING, warn, [_WAITING])
        explanation.start()

    try:
        for number in handlers:
            signal.signal(number, hold)
        _is_holding = True
        yield
    finally:
        _is_holding = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if explanation:
            explanation.cancel()
    if held:
        handlers[held[0]](held[0], None)
