"""The `epimine` command: its subcommands, its messages and its exit status."""

import gc
import logging
import os
import signal
import sys
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from epimine.errors import EpimineError
from epimine.runtime.messages import logger, printable

COMMANDS = {
    "summarize": "Show the few episodes that explain a log.",
    "mine": "List every frequent episode.",
    "count": "Count the given episodes.",
    "find": "Show where an episode occurs, with its rows.",
    "rules": "List rules: when this occurs, how often does the rest?",
    "predict": "Learn rules that warn of a target event, and score them.",
    "watch": "Follow a live log and print an alert for each match.",
    "stream": "Count all short sequences of an endless stream.",
    "report": "Write a page of findings to read and send.",
    "inspect": "Show how a file is read, and windows worth trying.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("epimine")


app = App(
    name="epimine",
    help="Find episodes in event logs: events that recur together within a time window.",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for _place, (_name, _summary) in enumerate(COMMANDS.items()):
    app.command(f"epimine.cli.{_name}:{_name}", name=_name, help=_summary, sort_key=_place)


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    handler = logging.StreamHandler(sys.stderr)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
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
