"""An earlier release, exported from the repository's history, so that one run can time it beside today's code."""

import hashlib
import io
import json
import logging
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import epimine

VERSION, _COMMIT = "0.1.1", "508c461"
_ROOT = Path(__file__).parent.parent

Job = tuple[str, dict[str, Any], dict[str, Any]]  # a path, and the keywords of `read` and of `mine`


def released_environment(scratch: Path) -> dict[str, str] | None:
    """The variables under which Python imports that release. None, with a message, if there is no history."""
    try:
        archive = subprocess.run(["git", "archive", _COMMIT, "src"], cwd=_ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        print(f"\nThe comparisons with {VERSION} are skipped: they need git and this project's history.")
        return None
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch / VERSION, filter="data")
    paths = [str(scratch / VERSION / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def mine_in_turns(released: dict[str, str], jobs: Sequence[Job], repeats: int) -> list[tuple[float, float, int]]:
    """For each job, the shortest time of that release and of today's code, and the rows of their one answer."""
    command = [sys.executable, "-m", __name__, json.dumps(jobs)]
    runs = [
        json.loads(subprocess.run(command, cwd=_ROOT, env=env, stdout=subprocess.PIPE, check=True).stdout)
        for _ in range(repeats)
        for env in (released, None)
    ]
    best = []
    for results in zip(*runs, strict=True):
        packages, seconds, rows, digests = zip(*results, strict=True)
        assert packages[0] != packages[1], f"today's code ran in place of {VERSION}"
        assert len(set(digests)) == 1, f"the answer differs from that of {VERSION}"
        best.append((min(seconds[::2]), min(seconds[1::2]), rows[0]))
    return best


def _timed(path: str, reading: dict[str, Any], mining: dict[str, Any]) -> tuple[str, float, int, str]:
    log = epimine.read(path, **reading)
    epimine.mine(log, **mining | {"max_size": 5, "top": 400})  # loads the kernels
    began = time.perf_counter()
    table = epimine.mine(log, **mining)
    seconds = time.perf_counter() - began
    return epimine.__file__, seconds, len(table), hashlib.sha256(table.write_csv().encode()).hexdigest()


if __name__ == "__main__":
    logging.disable()
    print(json.dumps([_timed(*job) for job in json.loads(sys.argv[1])]))
