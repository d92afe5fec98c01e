"""The docs' examples run, their links lead somewhere, and the generated pages are current."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import epimine

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A `console` block is a command after `$ ` and lines that it prints.

    `text` and `shell` blocks are not run, nor are the signatures in `py` blocks.
    """
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        assert language in ("python", "pycon", "py", "sh", "console", "text", "shell")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, {"epimine": epimine}, page.name, None, None)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed
        elif language in ("sh", "console"):
            script, *shown = (
                code.removeprefix("$ ").replace("\\\n", "").splitlines() if language == "console" else [code]
            )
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


@pytest.mark.parametrize(
    ("script", "page"), [("command_reference.py", "commands.md"), ("python_reference.py", "python-reference.md")]
)
def test_the_references_are_current(script, page):
    generated = subprocess.check_output([sys.executable, ROOT / "docs/tools" / script], text=True)
    assert generated == (ROOT / "docs" / page).read_text(), "Run `make references`."


def test_the_site_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(ROOT / "docs" / name for name in listed) == PAGES[1:]
