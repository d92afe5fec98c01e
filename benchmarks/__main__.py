"""Run the benchmark suites and print their figures as Markdown tables."""

import argparse
import compileall
import contextlib
import importlib
import io
import logging
import os
import pkgutil
import platform
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import epimine
from benchmarks import suites
from benchmarks.harness import Bench

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


class Transcript(io.StringIO):
    """Keeps what a suite prints, and shows it as it comes."""

    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def save(suite: str, results: str) -> None:
    """Put a suite's results between its two marks in the page."""
    before, mark, rest = PAGE.read_text().partition(f"<!-- results of {suite} -->")
    after = rest[rest.index("<!-- end of results -->") :]
    results = re.sub(r"\n{3,}", "\n\n", results).strip()
    PAGE.write_text(f"{before}{mark}\n\n{results}\n\n{after}")


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public logs that docs/performance.md lists")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="run these suites alone")
    parser.add_argument("--large", action="store_true", help="add the tier of very large inputs")
    parser.add_argument("--save", action="store_true", help="write the results into docs/benchmarks.md")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"there is no folder {arguments.data}; give one with `make bench DATA=folder`")

    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    epimine.compile()  # so that no first run is timed by accident
    # An installed package has its bytecode. A checkout has none where Python is told to write none.
    compileall.compile_dir(Path(epimine.__file__).parent, quiet=1)
    logging.getLogger("epimine").setLevel(logging.ERROR)  # reading notes would bury the tables
    missed = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory(prefix="epimine-bench-") as scratch:
            bench = Bench(arguments.data.resolve(), Path(scratch), arguments.large)
            print(f"\n## {name}", flush=True)
            began = time.monotonic()
            try:
                with contextlib.redirect_stdout(Transcript()) as transcript:
                    importlib.import_module(f"benchmarks.suites.{name}").run(bench)
                if arguments.save:
                    save(name, transcript.getvalue())
            except Exception:  # the other suites take too long to be lost with it
                traceback.print_exc()
                bench.missed.append(f"- The suite {name} failed.")
            print(f"\nThis suite took {time.monotonic() - began:.0f} s.", flush=True)
            missed += bench.missed
    print("\nGoals missed:" if missed else "\nEvery goal was met.", *missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":  # Dask workers import this module again
    sys.exit(main())
