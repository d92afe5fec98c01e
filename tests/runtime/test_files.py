"""Files are whole or untouched, runs keep out of each other's way, and what a killed run left is cleared."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from epimine import EpimineError
from epimine.partitions.spill import spill_folder
from epimine.runtime.files import replacing
from epimine.runtime.locks import sole_use

KILLED_AT_WORK = """
import os, signal, sys
from epimine.partitions.spill import spill_folder
from epimine.runtime.files import replacing
from epimine.runtime.locks import sole_use
with sole_use(sys.argv[1] + "/state"), spill_folder(sys.argv[1]), replacing(sys.argv[1] + "/state"):
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    (tmp_path / "epimine-notes").mkdir()
    (tmp_path / ".state.mine.part").touch()
    assert subprocess.call([sys.executable, "-c", KILLED_AT_WORK, tmp_path]) == -signal.SIGKILL
    assert len(os.listdir(tmp_path)) == 5
    with sole_use(tmp_path / "state"), spill_folder(tmp_path), replacing(tmp_path / "state"):
        pass
    assert sorted(os.listdir(tmp_path)) == [".state.mine.part", "epimine-notes", "state"]


def test_the_files_of_a_running_process_stay(tmp_path):
    with spill_folder(tmp_path) as folder, replacing(tmp_path / "out") as slower:
        with spill_folder(tmp_path), replacing(tmp_path / "out") as quicker:
            quicker.write(b"first")
        slower.write(b"second")
        assert Path(folder).is_dir()
    assert (tmp_path / "out").read_bytes() == b"second"


def test_a_file_in_use_is_refused_under_any_name(tmp_path):
    (tmp_path / "link").symlink_to("state")
    with sole_use(tmp_path / "state"), pytest.raises(EpimineError, match="Another run"), sole_use(tmp_path / "link"):
        pass
    with sole_use(tmp_path / "link"):
        pass


def test_the_file_is_synced_before_its_renaming_and_the_folder_after(tmp_path, monkeypatch):
    synced = []

    def record(descriptor):
        status = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, (tmp_path / "out").exists()))

    monkeypatch.setattr(os, "fsync", record)
    with replacing(tmp_path / "out") as file:
        file.write(b"whole")
    assert synced == [(5, False), ("folder", True)]
