"""The `epimine` command: its subcommands, its messages and its exit status."""

import gc
import logging
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from cyclopts import App, CycloptsError, Group, MissingArgumentError, Parameter, UnknownCommandError, UnknownOptionError

from epimine import __version__
from epimine.errors import EpimineError
from epimine.keywords import as_command
from epimine.runtime import precompile
from epimine.runtime.messages import logger, printable

# `--help` and the command reference list the commands under these headings, in this order.
JOBS = {
    "See what goes on in a log": ("report", "summarize"),
    "Check how a file is read": ("inspect", "events"),
    "Ask about episodes that you name": ("count", "find", "funnel"),
    "Trace a flood to its roots": ("causes", "cascades"),
    "Warn before an event": ("predict", "watch"),
    "Tell good cases from bad": ("compare", "features"),
    "List all that is frequent": ("mine", "rules", "stream"),
    "Prepare an installation": ("compile",),
}
COMMANDS = tuple(name for names in JOBS.values() for name in names)

# What other tools call the three columns. The nearest spelling would be a wrong guess: --top for --group.
_OPTION_OF_WORD = {
    **dict.fromkeys(("group", "group-by", "groupby", "case", "case-id", "id", "key"), "--by"),
    **dict.fromkeys(("activity", "action"), "--event"),
    **dict.fromkeys(("timestamp", "date"), "--time"),
}

_ABOUT = """Find episodes in event logs: events that recur together within a time window.

Start with one of these. --by names the column of devices, users or cases.
  epimine summarize FILE --by COLUMN
  epimine report FILE --by COLUMN

`epimine COMMAND --help` has each command's options and examples."""


def build_app(names: Sequence[str] = COMMANDS) -> App:
    app = App(
        name="epimine",
        help=_ABOUT,
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for job_place, (job, commands) in enumerate(JOBS.items()):
        group = Group(job, sort_key=job_place)
        for place, name in enumerate(commands):
            if name in names:
                app.command(getattr(import_module(f"epimine.cli.{name}"), name), group=group, sort_key=place)
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(JOBS))
    return app


@as_command()
@precompile.precompiling(())  # a command knows what it will need, unlike a script
def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    handler = logging.StreamHandler(sys.stderr)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app = build_app([name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS)
        if {"-h", "--help"} & {*arguments}:
            from epimine.cli.help import HelpFormatter  # other runs need not wait for its imports

            app.help_formatter = HelpFormatter()
        app(arguments, exit_on_error=False, print_error=False, verbose=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 141
    except (EpimineError, CycloptsError, OSError, UnicodeEncodeError) as error:
        print("epimine:", printable(_message(error)), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("epimine: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, MissingArgumentError) and error.keyword:
        return f"{error.keyword} needs a value. Write one that begins with - as {error.keyword}=VALUE."
    if isinstance(error, MissingArgumentError) and error.argument:
        name = error.argument.name
        mend = " `epimine inspect FILE` suggests some." if name == "--window" else ""
        return f"{name} is missing. {error.argument.parameter.help}{mend}"
    if isinstance(error, UnknownCommandError) and os.path.exists(path := (error.unused_tokens or [""])[0]):
        return f"Name a command before the file, as in: epimine summarize {shlex.quote(path)}"
    if isinstance(error, UnknownOptionError):
        typed = (error.token.keyword or error.token.value).partition("=")[0]
        if meant := _OPTION_OF_WORD.get(typed.removeprefix("--")):
            return f"Unknown option: {typed}. Did you mean {meant}?"
    if isinstance(error, UnicodeEncodeError):  # the system passes such bytes on as lone surrogates
        return f"{error.object[:200]!r} is not valid {error.encoding} text. Type it again, or rename the file."
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'the output'}: {error.strerror or error}."
    return str(error)


def _prepare_streams() -> None:
    """Stand in for closed streams, and escape what the screen's encoding lacks. A closed output refuses writes."""
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, closefd=False))
    # Opened anew, because under `python -u` a write that a full disk cuts short raises nothing.
    sys.stdout = os.fdopen(sys.stdout.fileno(), "w", -1, sys.stdout.encoding, "backslashreplace", closefd=False)


def main() -> NoReturn:
    _prepare_streams()
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    for name in ("SIGTERM", "SIGHUP"):  # end as on Ctrl-C, which removes temporary files
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    status = run(sys.argv[1:])
    sys.stderr.flush()
    precompile.stop()
    # A normal exit would wait for a kernel that Ctrl-C left running, and then take a while to free everything.
    os._exit(status)
