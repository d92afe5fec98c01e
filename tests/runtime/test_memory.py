import subprocess
import sys

import pytest

from epimine.runtime import memory


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/7", "jobs/memory.max"),
        ("4:cpu:/\n3:memory:/docker/abc", "memory/memory.limit_in_bytes"),
        ("3:hugetlb,memory:/jobs/7", "memory/jobs/7/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_is_seen(membership, file, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "memberships")
    (tmp_path / "memberships").write_text(membership)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("max\n")
    assert memory.free_memory() > 0
    (tmp_path / file).write_text("1000000\n")
    assert memory.free_memory() == 0


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_ulimit_is_seen(flag):
    program = "from epimine.runtime.memory import free_memory; print(free_memory())"
    free = subprocess.check_output(["bash", "-c", f'ulimit {flag} 500000; "$0" -c "$1"', sys.executable, program])
    assert 0 < int(free) < 500_000 * 1024
