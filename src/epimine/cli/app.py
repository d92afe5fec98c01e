"""The `epimine` command: its subcommands, its messages and its exit status."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from epimine.errors import EpimineError
from epimine.runtime.messages import logger, printable

COMMANDS = ("summarize", "mine", "count", "find", "rules", "predict", "watch", "stream", "report", "inspect")


def _version() -> str:
    from importlib.metadata import version

    return version("epimine")


def build_app(names: Sequence[str] = COMMANDS) -> App:
    app = App(
        name="epimine",
        help="Find episodes in event logs: events that recur together within a time window.",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for place, name in enumerate(names):
        app.command(getattr(import_module(f"epimine.cli.{name}"), name), sort_key=place)
    return app


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    handler = logging.StreamHandler(sys.stderr)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app = build_app([name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS)
        app(arguments, exit_on_error=False, print_error=False, verbose=False)
        sys.stdout.flush()
    except (EpimineError, CycloptsError) as error:
        print("epimine:", printable(str(error)), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("epimine: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 141
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    return 0


def main() -> NoReturn:
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    for name in ("SIGTERM", "SIGHUP"):  # end as on Ctrl-C, which removes temporary files
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    status = run(sys.argv[1:])
    sys.stderr.flush()
    # A normal exit would wait for a kernel that Ctrl-C left running, and then take a while to free everything.
    os._exit(status)
