"""The docs' examples run, their links lead somewhere, and the generated page is current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A `console` block is a command after `$ ` and lines that it prints. `text` and `shell` blocks are not run."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        assert language in ("python", "sh", "console", "text", "shell")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language in ("sh", "console"):
            script, *shown = code.removeprefix("$ ").splitlines() if language == "console" else [code]
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert set(shown) - {"…"} <= set(done.stdout.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_command_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/generate_commands.py"], text=True)
    assert generated == (ROOT / "docs/commands.md").read_text()
