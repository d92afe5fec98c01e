"""Writes the sample of the newest checkpoint format: `python tests/stream_sample.py`.

A sample is written again only until its version is released.
"""

import contextlib
import tempfile
from pathlib import Path
from unittest import mock

import epimine
from epimine.streams import saving

OPTIONS = {"by": "site", "time_unit": "s", "max_gap": "5s", "debounce": "2s"}
FIRST = "time,site,event\n1,g,A\n2,g,A\n3,g,B\n3,h,A\n6,h,B\n7,h,Si"

if __name__ == "__main__":
    sample = Path(__file__).resolve().parent / "streams" / f"version-{saving.VERSION}.checkpoint"
    # The sample names its file by a relative path, so that it says nothing of the machine that wrote it.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), mock.patch("os.path.realpath", str):
        Path("first.csv").write_text(FIRST)
        epimine.stream("first.csv", checkpoint="state", **OPTIONS)
        sample.write_bytes(Path("state").read_bytes())
