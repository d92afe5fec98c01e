"""How much memory this process may still take."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from epimine.errors import EpimineError
from epimine.runtime.sizes import describe_size

_WORTH_ASKING = 32 * 2**20
_SAFE_SHARE = 0.8  # needs are estimates
_CGROUPS, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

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
    """In bytes, within the user's limit, a container's, and those of `ulimit`."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    rooms = [psutil.virtual_memory().available, *(limit - used.rss for limit in (*_limits, *_container_limits()))]
    if hasattr(process, "rlimit"):
        # These limits count address space, of which the libraries reserve far more than they use.
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, getattr(used, "data", 0))):
            limit, _ = process.rlimit(resource)
            if limit != psutil.RLIM_INFINITY:
                rooms.append(limit - taken)
    return max(0, min(rooms))


def _container_limits() -> Iterator[int]:
    for file in _limit_files(_CGROUPS, _MEMBERSHIPS):
        with suppress(OSError, ValueError):  # the group is gone, or has "max"
            yield int(file.read_bytes())


@cache
def _limit_files(cgroups: Path, membership_list: Path) -> list[Path]:
    """Those of this process's control group and of the groups above it, under either version of cgroups."""
    try:
        memberships = [line.split(":", 2) for line in membership_list.read_text().splitlines()]
    except OSError:
        return []
    files = []
    for _, controllers, group in memberships:
        if not controllers:
            root, name = cgroups, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = cgroups / "memory", "memory.limit_in_bytes"
        else:
            continue
        # A container may be told its group's full path, and yet see that group as the root.
        own = Path(group.lstrip("/"))
        files += [root / folder / name for folder in (own, *own.parents)]
    return list(filter(os.path.exists, files))


def _room_for(needed: int) -> int:
    return _WORTH_ASKING if needed < _WORTH_ASKING else int(_SAFE_SHARE * free_memory())


def fits_in_memory(needed: int) -> bool:
    return needed < _room_for(needed)


def require_memory(needed: int) -> int:
    """Returns how many bytes are known to fit, so that work which grows need seldom ask."""
    room = _room_for(needed)
    if needed >= room:
        where = "under --memory" if min(_limits, default=2**63) < 2**63 else "on this machine"
        raise OutOfMemory(f"The work needs {describe_size(needed)} more memory, which cannot be spared {where}.")
    return room
