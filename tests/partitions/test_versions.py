"""A cluster whose processes would run other code is refused before the work."""

import pytest

import epimine


@pytest.mark.parametrize("process", ["worker", "scheduler"])
@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("epimine.__version__ = '9.0'", "has epimine 9.0"),
        ("del epimine.__version__", "has an older epimine"),
        ("sys.modules['epimine'] = None", "cannot import epimine"),
    ],
)
def test_another_installation_is_named(cluster, monkeypatch, process, change, found):
    log = epimine.read({"time": [1], "event": ["A"]})
    prepare = "import sys, epimine; sys.kept = epimine; "
    restore = f"import sys; sys.modules['epimine'] = sys.kept; sys.kept.__version__ = {epimine.__version__!r}"
    # The scheduler shares this process, so it is changed only while it answers.
    asking = "run" if process == "worker" else "run_on_scheduler"
    ask = getattr(cluster, asking)

    def ask_while_changed(*arguments, **options):
        ask(exec, prepare + change, {})
        try:
            return ask(*arguments, **options)
        finally:
            ask(exec, restore, {})

    monkeypatch.setattr(cluster, asking, ask_while_changed)
    with pytest.raises(epimine.EpimineError, match=rf"{process} tcp://127\.0\.0\.1:\d+ {found}\. Install epimine"):
        epimine.count(log, "A", window=1, client=cluster)
