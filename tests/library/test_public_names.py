"""Every public name is documented with an example that runs, and every command goes through a public function."""

import doctest
import inspect
import pathlib
import re
import shutil

import pytest

import epimine
from epimine.cli.app import COMMANDS

ROOT = pathlib.Path(__file__).parents[2]
FUNCTIONS = [name for name in epimine.__all__ if inspect.isfunction(getattr(epimine, name))]


@pytest.mark.parametrize("name", epimine.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(epimine, name))
    example = doctest.DocTestParser().get_doctest(text, {"epimine": epimine}, name, None, None)
    assert any(each.want for each in example.examples), "It needs a >>> example that shows a result."
    said = []
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=said.append).failed, "".join(said)


def documented(function):
    """The parameters that its docstring describes, by name or as `**options`."""
    text = inspect.getdoc(function)
    if other := re.search(r"parameters\s+are\s+those\s+of\s+`(\w+)`", text):
        return documented(getattr(epimine, other[1]))
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    names = {name for line in section.splitlines() if not line.startswith(" ") for name in line.split(", ")}
    if any(name.startswith("**") for name in names):
        names |= set(inspect.signature(function).parameters) - own_parameters(function)
    return names


def own_parameters(function):
    """Those that are spelt out in its definition, or in that of the function whose parameters it has."""
    whole = inspect.signature(function).parameters
    twins = [
        getattr(epimine, name) for name in FUNCTIONS if inspect.signature(getattr(epimine, name)).parameters == whole
    ]
    return {name for twin in twins for name in inspect.signature(inspect.unwrap(twin)).parameters}


@pytest.mark.parametrize("name", [*FUNCTIONS, "StreamCounter"])
def test_each_parameter_is_typed_and_described(name):
    function = getattr(epimine, name)
    parameters = inspect.signature(function).parameters
    assert not set(parameters) - documented(function)
    for each in parameters.values():
        assert each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL), "Decorate it with @public."
        assert each.annotation is not each.empty


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_goes_through_a_public_function(command):
    source = (ROOT / "src" / "epimine" / "cli" / f"{command}.py").read_text()
    assert command in FUNCTIONS
    assert set(re.findall(r"\bepimine\.(\w+)\(", source)) & set(FUNCTIONS) - {"read", "scan", "write"}
    assert "epimine.api" not in source
