"""Holding Ctrl-C back for a moment, so that it never finds work half done.

The first signal to stop takes effect when the block ends, and a second at once. Only signals that have a handler in
Python are held back. The command gives one to SIGTERM and SIGHUP.
"""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

from epimine.runtime.messages import warn

SECONDS_BEFORE_EXPLAINING = 0.5
SECONDS_TO_STOP = 2.0
_WAITING = "Finishing the items in hand. Press Ctrl-C again to stop at once, without the counts."
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

_is_holding = False


def uninterrupted() -> AbstractContextManager[None]:
    """For a block that must run to its end. A long wait is explained."""
    return _holding(SECONDS_BEFORE_EXPLAINING, lambda number: warn(_WAITING))


def setting_on_interrupt(stop: threading.Event) -> AbstractContextManager[None]:
    """For a block that ends by itself once `stop` is set. If it does not end soon, it is interrupted after all."""
    return _holding(SECONDS_TO_STOP, _signal_again, stop)


def _signal_again(number: int) -> None:
    main = threading.main_thread().ident
    if main is not None and hasattr(signal, "pthread_kill"):  # which also ends a write that is blocked
        signal.pthread_kill(main, number)
    else:
        _thread.interrupt_main(signal.Signals(number))


@contextmanager
def _holding(seconds: float, on_delay: Callable[[int], None], stop: threading.Event | None = None) -> Iterator[None]:
    """`on_delay` is called with the signal's number if the block still runs `seconds` after the signal."""
    global _is_holding
    if _is_holding or threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: handler for number in _STOP_SIGNALS if callable(handler := signal.getsignal(number))}
    held: list[int] = []
    timer: threading.Timer | None = None

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal timer
        if held:
            raise KeyboardInterrupt
        held.append(number)
        if stop is not None:
            stop.set()
        timer = threading.Timer(seconds, on_delay, [number])
        timer.start()

    try:
        for number in handlers:
            signal.signal(number, hold)
        _is_holding = True
        yield
    finally:
        _is_holding = False
        if timer:
            timer.cancel()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        handlers[held[0]](held[0], None)
