"""The command that makes a page again."""

import os
import shlex
from dataclasses import asdict
from typing import Any

from epimine.log.clock import as_typed
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions


def command_of(log: EventLog, options: dict[str, Any]) -> str:
    """A shell command from how the log was read and the report's `options`, where None is the default.

    A log that came from a table or a pipe is called FILE.
    """
    defaults = asdict(ReadOptions())
    reading = {name: value for name, value in asdict(log.origin.options).items() if value != defaults[name]}
    files = [name if os.path.isfile(name) else "FILE" for name in log.origin.sources] or ["FILE"]
    words = ["epimine", "report", *(os.path.join(".", name) if name.startswith("-") else name for name in files)]
    for name, value in (reading | options).items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None:
            for text in value if isinstance(value, list) else [as_typed(value)]:
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)
