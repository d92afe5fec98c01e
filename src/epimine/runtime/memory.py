"""How much memory this process may still take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epimine.errors import EpimineError

_WORTH_ASKING = 32 * 2**20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

_limits: list[int] = []


class OutOfMemory(EpimineError):
    """Raised before an allocation that would not fit, so that the system need not kill the process."""


@contextmanager
def memory_limit(limit: int | None) -> Iterator[None]:
    """Within the block, treat `limit` bytes as all that the process may hold."""
    _limits.append(limit or 2**63)
    try:
        yield
    finally:
        _limits.remove(limit or 2**63)


def free_memory() -> int:
    """In bytes, within the user's limit and a container's."""
    import psutil

    limits = list(_limits)
    with suppress(OSError, ValueError):  # no container, or no limit
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    held = psutil.Process().memory_info().rss
    return max(0, min([psutil.virtual_memory().available, *(limit - held for limit in limits)]))


def fits_in_memory(needed: int) -> bool:
    return needed < _WORTH_ASKING or needed < 0.8 * free_memory()


def require_memory(needed: int) -> None:
    if not fits_in_memory(needed):
        raise OutOfMemory(
            f"The work needs {needed / 1e9:,.2f} GB more memory, and {free_memory() / 1e9:,.2f} GB are at hand."
        )
