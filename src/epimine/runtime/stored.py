"""Files of plain data that outlive a process: named arrays and JSON, with a version and a checksum.

A file is the line `epimine KIND VERSION`, one line of JSON, the arrays' little-endian bytes in the order
that the JSON lists them, and the SHA-256 of all that. Opening one runs no code.
"""

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.runtime.files import replacing

Arrays = dict[str, NDArray[Any]]
Migration = Callable[[Any, Arrays], tuple[Any, Arrays]]

_FIRST_LINE = re.compile(rb"epimine ([a-z ]{1,60}) ([0-9]{1,6})\n")
_DIGEST_BYTES = hashlib.sha256().digest_size


def store(
    path: str | os.PathLike[str], kind: str, version: int, facts: Any, arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Replace `path` atomically. `kind` is a few lower-case words, `facts` is JSON, and arrays are numeric."""
    plain = {name: np.asarray(array, array.dtype.newbyteorder("<"), order="C") for name, array in arrays.items()}
    header = {"facts": facts, "arrays": [[name, array.dtype.str, array.shape] for name, array in plain.items()]}
    lines = f"epimine {kind} {version}\n{json.dumps(header)}\n".encode()
    digest = hashlib.sha256()
    with replacing(path) as file:
        for part in (memoryview(lines), *(array.reshape(-1).view(np.uint8).data for array in plain.values())):
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def restore(
    path: str | os.PathLike[str], kind: str, version: int, migrations: Mapping[int, Migration] | None = None
) -> tuple[Any, Arrays]:
    """The facts and arrays given to `store`. A damaged file, or one of another kind or version, is refused.

    `migrations` has, for each older version that can be opened, the function that turns it into the next.
    """
    migrations = migrations or {}
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            first = file.readline(100)
            found = _version_in(name, first, kind, {version, *migrations})
            second = file.readline()
            digest = hashlib.sha256(first + second)
            header, arrays = json.loads(second), {}
            for key, dtype, shape in header["arrays"]:
                size = math.prod(shape) * np.dtype(dtype).itemsize
                if np.dtype(dtype).kind not in "biuf" or size > os.fstat(file.fileno()).st_size:
                    raise damaged(path)
                raw = np.empty(size, np.uint8)
                digest.update(raw.data[: file.readinto(raw.data)])
                arrays[key] = raw.view(dtype).reshape(shape).astype(np.dtype(dtype).newbyteorder("="), copy=False)
            if file.read(_DIGEST_BYTES + 1) != digest.digest():
                raise damaged(path)
        facts = header["facts"]
        for older in range(found, version):
            facts, arrays = migrations[older](facts, arrays)
        return facts, arrays
    except OSError as error:
        raise EpimineError(f"Cannot read {name}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, SyntaxError, RecursionError) as error:
        raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> EpimineError:
    return EpimineError(f"{os.fspath(path)} is damaged or cut short. Restore a copy, or remove it to start afresh.")


def _version_in(name: str, line: bytes, kind: str, known: set[int]) -> int:
    match = _FIRST_LINE.fullmatch(line)
    if not match or match[1] != kind.encode():
        raise EpimineError(f"{name} is not a {kind} of epimine's, or its start is damaged. Name another file.")
    if (found := int(match[2])) not in known:
        raise EpimineError(
            f"{name} is a {kind} in version {found} of the format, and this epimine reads version {max(known)}. "
            "Open it with the release that wrote it, or name another file."
        )
    return found
