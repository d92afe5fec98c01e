import random

import pytest

from epimine.streams import state, tally


@pytest.fixture(params=["chosen", "dense", "sparse", "changing"])
def tables(request, monkeypatch):
    """Each kind of table, and runs and backlogs so short that a short stream has many."""
    if request.param == "chosen":
        return
    rng = random.Random(0)
    chance = {"dense": 1, "sparse": 0, "changing": 0.5}[request.param]
    monkeypatch.setattr(tally.Tally, "_wants_dense", lambda self, *_: not self._plan.episodes and rng.random() < chance)
    for name, value in {"_FIRST_BATCH": 3, "_FEW_ITEMS": 20, "_UNDO_COST": 1}.items():
        monkeypatch.setattr(state, name, value)
