"""Endless CSV on a pipe, for the commands that read one."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from benchmarks.harness import EPIMINE, run_process

BLOCK = 100_000  # events, one a tick
HEADER = b"time,group,type\n"
COLUMNS = ["--time", "time", "--event", "type", "--by", "group"]


def block_of(types: int, groups: int | None) -> bytes:
    """Rows in which # stands for the block's number. With no `groups`, each group has five events and never returns."""
    rng, ticks = np.random.default_rng(types), np.arange(BLOCK)
    members = ticks // 50 * 10 + ticks % 10 if groups is None else rng.integers(0, groups, BLOCK)
    prefix = "g" if groups else "g#-"
    rows = zip(ticks.tolist(), members.tolist(), rng.integers(0, types, BLOCK).tolist(), strict=True)
    return "".join(f"#{tick:05d},{prefix}{group},T{code}\n" for tick, group, code in rows).encode()


@contextmanager
def piped(block: bytes, events: int) -> Iterator[IO[bytes]]:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        assert relay.stdin
        assert relay.stdout

        def write(pipe: IO[bytes]) -> None:
            with pipe:
                pipe.write(HEADER)
                for number in range(1, events // BLOCK + 1):
                    pipe.write(block.replace(b"#", b"%d" % number))

        threading.Thread(target=write, args=[relay.stdin], daemon=True).start()
        yield relay.stdout


def measure_piped(command: list[str], block: bytes, events: int) -> tuple[float, int]:
    with piped(block, events) as pipe:
        return run_process([*EPIMINE, *command, *COLUMNS], stdin=pipe)
