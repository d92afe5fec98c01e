"""A levelwise search says what it is doing, and under --top its work has a limit."""

import logging

import numpy as np
import pytest

import epimine
from epimine.runtime import messages
from epimine.search import threshold
from epimine.search.levelwise import search

KINDS = [{"kind": "composite"}, {"simultaneous": True}]


@pytest.fixture(scope="module")
def dense():
    return epimine.read({"time": np.arange(3000) // 2, "event": np.random.default_rng(0).integers(4, size=3000)})


@pytest.mark.parametrize("kind", KINDS)
def test_quick_levels_add_up_to_a_note(kind, dense, monkeypatch, caplog):
    monkeypatch.setattr(messages, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(messages, "_SECONDS_BETWEEN_LINES", 0)
    with caplog.at_level(logging.INFO, "epimine"):
        epimine.mine(dense, window=8, min_support=500, max_size=3, **kind)
    assert any(text.startswith("Mining, size 3, after ") for text in caplog.messages)


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_top_has_a_limit_on_its_work(kind, dense, monkeypatch):
    monkeypatch.setattr(threshold, "_WORK_PER_RESULT", 0)
    for name in ("_HARMLESS_CANDIDATES", "_WORK_PER_EVENT"):
        monkeypatch.setattr(search, name, 0)
    with pytest.raises(epimine.EpimineError, match=r"passed the work.*min.size"):
        epimine.mine(dense, window=30, min_size=7, top=3, **kind)
    assert len(epimine.mine(dense, window=30, min_support=500, max_size=4, **kind)) > 300
