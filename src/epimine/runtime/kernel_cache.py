"""Compiled kernels on disk, each in one file that is named after all that went into it.

Numba's own cache notices edits to a kernel's file only, fails on a damaged file or a full disk, and cannot be read
from a read-only folder. This one stands in its place. Whatever goes wrong with it costs only a compilation.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, event, serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.types.containers import BaseNamedTuple, BaseTuple

from epimine.errors import EpimineError
from epimine.runtime import precompile
from epimine.runtime.files import replacing
from epimine.runtime.locks import sole_use
from epimine.runtime.messages import warn

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DECORATORS = [
    Path(__file__).with_name(name) for name in ("jit.py", "compiler.py", "lowering.py")
]  # they shape every kernel


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("epimine"))


def can_save() -> bool:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


class KernelCache(caching.NullCache):
    """The compiled forms of one kernel: one for each set of argument types and each processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def attach_to(self, dispatcher: Any) -> None:
        """Serve a Numba dispatcher. Of two processes that need one kernel, one compiles it and the other loads it."""
        compile_or_load = dispatcher.compile

        def in_turn(arguments: Any) -> Any:
            # Numba's lock comes first on every thread, so that no two wait for each other.
            with global_compiler_lock, ExitStack() as stack:
                path = self._path(arguments, dispatcher.targetctx.codegen())
                if not os.path.exists(path) and can_save():
                    with suppress(EpimineError):
                        stack.enter_context(sole_use(path, wait=True))
                return compile_or_load(arguments)

        dispatcher._cache, dispatcher.compile = self, in_turn

    def load_overload(self, arguments: Any, context: Any) -> Any:
        try:
            stored = self._path(arguments, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        # Numba would load all of its compiler here, which takes a third of a small job. Kernels need only its runtime.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        # Code that holds addresses of this process is of no use to another.
        if compiled.library.has_dynamic_globals or not can_save():
            return
        payload = serialize.dumps(compiled._reduce())
        with suppress(EpimineError), replacing(self._path(arguments, compiled.codegen)) as file:
            file.write(hashlib.sha256(payload).digest() + payload)

    def _path(self, arguments: Any, codegen: Any) -> Path:
        toolchain = sys.version_info[:2], numba.__version__, llvmlite.__version__, codegen.magic_tuple()
        settings = bool(numba.config.BOUNDSCHECK), int(numba.config.OPT)
        key = toolchain, settings, [_describe_type(each) for each in arguments], _ingredients(self._function)
        name = f"{self._function.__module__}.{self._function.__name__}"
        return cache_folder() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("epimine."):
            return
        if not self.given:
            self.given = True
            warn(
                "Compiling kernels for this machine. Each feature takes some seconds, on first use only; "
                "`epimine compile` does them all ahead."
            )
        if can_save():  # not only at the first, since reading may compile before a command has its plan
            precompile.begin()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _describe_type(kind: Any) -> Any:
    """Numba's name for a named tuple leaves out its fields, whose order the compiled code depends on."""
    if not isinstance(kind, BaseTuple):
        return str(kind)
    home = kind.instance_class.__module__ if isinstance(kind, BaseNamedTuple) else None
    return str(kind), home, getattr(kind, "fields", ()), [_describe_type(member) for member in kind.types]


@cache
def _ingredients(kernel: Callable[..., Any]) -> list[str]:
    """The sources of the package's functions and classes that a kernel reaches, and the constants that they use.

    It follows the objects themselves, so it does not matter how they were imported.
    """
    package = kernel.__module__.partition(".")[0]
    found, seen = set(map(_source_digest, _DECORATORS)), set()
    pending: list[tuple[str, Any]] = [("", kernel)]
    while pending:
        name, value = pending.pop()
        # Numba's dispatchers and intrinsics wrap the function that was written.
        value = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, np.ndarray):
            found.add(f"{name} = {value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}")
        elif isinstance(value, int | float | str | bytes | np.generic | np.dtype):
            found.add(f"{name} = {value!r}")
        elif isinstance(value, tuple):
            pending += [(name, type(value)), *((f"{name}[{place}]", item) for place, item in enumerate(value))]
        elif str(getattr(value, "__module__", "")).partition(".")[0] == package and id(value) not in seen:
            seen.add(id(value))
            found.add(_source_digest(Path(sys.modules[value.__module__].__file__ or "")))
            if isinstance(value, FunctionType):
                pending += _values_used(value, package)
    return sorted(found)


def _values_used(function: FunctionType, package: str) -> Iterator[tuple[str, Any]]:
    place = f"{function.__module__}.{function.__qualname__}"
    yield f"{place} defaults", function.__defaults__
    yield f"{place} closure", tuple(cell.cell_contents for cell in function.__closure__ or ())
    names = set(_names_in(function.__code__))
    spaces = [(function.__module__, function.__globals__)]
    for home, space in spaces:
        for name in sorted(names & space.keys()):
            value = space[name]
            if not isinstance(value, ModuleType):
                yield f"{home}.{name}", value
            elif value.__name__.partition(".")[0] == package and value.__name__ not in dict(spaces):
                spaces.append((value.__name__, vars(value)))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


@cache
def _source_digest(source: Path) -> str:
    return hashlib.sha256(source.read_bytes()).hexdigest()
