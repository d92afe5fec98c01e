"""The command that makes a page again."""

import os
import shlex
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from epimine.log.clock import parse_duration
from epimine.log.eventlog import EventLog
from epimine.reading.options import ReadOptions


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
            for text in _texts(value, flag):
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def _texts(value: Any, flag: str) -> list[str]:
    if isinstance(value, timedelta):
        return [
            f"{parse_duration(value, flag)[0] * 10**9}ns" if value.microseconds else f"{value.total_seconds():.0f}s"
        ]
    return value if isinstance(value, list) else [str(value)]
