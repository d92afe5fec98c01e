"""How much memory this process may still take."""

from pathlib import Path

from epimine.errors import EpimineError

_WORTH_ASKING = 64 * 2**20
_CONTROL_GROUP = Path("/sys/fs/cgroup")


class OutOfMemory(EpimineError):
    """Raised before an allocation that would not fit, so that the system need not kill the process."""


def free_memory() -> int:
    """In bytes, within a container's limit if there is one."""
    import psutil

    free = psutil.virtual_memory().available
    try:
        return min(free, int((_CONTROL_GROUP / "memory.max").read_text()) - psutil.Process().memory_info().rss)
    except (OSError, ValueError):  # no container, or no limit
        return free


def require_memory(needed: int) -> None:
    if needed > _WORTH_ASKING and needed > (free := free_memory()) * 0.8:
        raise OutOfMemory(f"The work needs {needed / 1e9:,.1f} GB more memory, and {free / 1e9:,.1f} GB are free.")
