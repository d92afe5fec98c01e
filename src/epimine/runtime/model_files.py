"""What the JSON files of all models share: a format, a version and a limit on their size."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from epimine.errors import EpimineError
from epimine.runtime.files import replacing

RULES_FORMAT, CAUSES_FORMAT = "epimine model", "epimine causes"

_COMMANDS = {RULES_FORMAT: "`epimine predict --save`", CAUSES_FORMAT: "`epimine causes --save`"}
_LARGEST_FILE = 64 << 20


def write_model(path: str | os.PathLike[str], text: str) -> None:
    content = text.encode() + b"\n"
    if len(content) > _LARGEST_FILE:
        raise EpimineError(f"The model passes its limit of {_LARGEST_FILE >> 20} MB. Learn it from fewer groups.")
    with replacing(path) as file:
        file.write(content)


def read_model(path: str | os.PathLike[str], formats: Collection[str]) -> dict[str, Any]:
    """The JSON object in a file, whose "format" is one of those given."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise EpimineError(f"{name} is larger than a model's limit of {_LARGEST_FILE >> 20} MB. Check --model.")
        record = json.loads(text)
    except OSError as error:
        raise EpimineError(f"Cannot read the model {name}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        raise EpimineError(f"The model {name} is not valid JSON: {error}.") from error
    found = record.get("format") if isinstance(record, dict) else None
    if found not in list(formats):
        what = f"a model from {_COMMANDS[found]}" if found in list(_COMMANDS) else "not a model"
        raise EpimineError(f"{name} is {what}. Write one with {' or '.join(_COMMANDS[each] for each in formats)}.")
    return record


def check_version(path: str | os.PathLike[str], record: dict[str, Any], latest: int) -> None:
    if record.get("version") not in range(1, latest + 1):
        raise EpimineError(
            f"{os.fspath(path)} is a model of version {record.get('version')!r}, and this epimine reads up to version "
            f"{latest}. Write it again with {_COMMANDS[record['format']]}."
        )


def check_keys(record: Any, what: str, needed: tuple[str, ...], allowed: tuple[str, ...]) -> None:
    if not isinstance(record, dict):
        raise EpimineError(f"{what} must be a JSON object.")
    if unknown := record.keys() - {*needed, *allowed}:
        keys = ", ".join((*needed, *allowed))
        raise EpimineError(f"{what} has the unknown key {min(unknown)!r}. The keys are {keys}.")
    if missing := [key for key in needed if key not in record]:
        raise EpimineError(f"{what} lacks the key {missing[0]!r}.")
