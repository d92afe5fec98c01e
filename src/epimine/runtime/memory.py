"""How much memory this process may still take."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epimine.errors import EpimineError
from epimine.runtime.sizes import describe_size

_WORTH_ASKING = 32 * 2**20
_SAFE_SHARE = 0.8  # needs are estimates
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
    return needed < _WORTH_ASKING or needed < _SAFE_SHARE * free_memory()


def require_memory(needed: int) -> None:
    if not fits_in_memory(needed):
        where = "under --memory" if min(_limits, default=2**63) < 2**63 else "on this machine"
        raise OutOfMemory(f"The work needs {describe_size(needed)} more memory, which cannot be spared {where}.")
