"""Files of version 1 whose types hold the marks of patterns. Release 0.1.1 wrote both checkpoints."""

import json
import shutil
from pathlib import Path

import pytest

import epimine

HERE = Path(__file__).parent
BARE, QUOTED = "GET|POST -> !lock -> * -> a-[1]", '"GET|POST" -> "!lock" -> "*" -> "a-[1]"'
LOG = "time,type\n1,GET|POST\n2,!lock\n3,*\n4,a-[1]\n"


def write_model(path, version, episode):
    path.write_text(
        json.dumps({"format": "epimine model", "version": version, "window": 9, "rules": [{"episode": episode}]})
    )
    return path


def test_a_model_keeps_its_meaning(tmp_path):
    (rule,) = epimine.Model.load(write_model(tmp_path / "old.json", 1, BARE)).rules
    assert rule.episode == epimine.parse(QUOTED)
    (rule,) = epimine.Model.load(write_model(tmp_path / "new.json", 2, "GET|POST -> !lock")).rules
    assert rule.episode.text == "GET | POST -> !lock"


@pytest.mark.parametrize("has_model", [False, True])
def test_a_watch_checkpoint_goes_on(tmp_path, has_model):
    """It was saved after the first two rows."""
    (tmp_path / "log.csv").write_text(LOG)
    shutil.copy(HERE / "watch-v1.checkpoint", tmp_path / "state")
    rules = {"model": write_model(tmp_path / "model.json", 1, BARE)} if has_model else {"episode": QUOTED, "window": 9}
    (alert,) = epimine.watch(tmp_path / "log.csv", checkpoint=tmp_path / "state", **rules)
    assert (alert["episode"], [event["row"] for event in alert["events"]]) == (QUOTED, [1, 2, 3, 4])


def test_a_stream_checkpoint_goes_on():
    """It was saved after `GET|POST` and `*`."""
    counter = epimine.StreamCounter.load(HERE / "stream-v1.checkpoint")
    counter.update("!lock")
    counter.update("a-[1]")
    supports = dict(counter.to_frame().select("episode", "support").rows())
    assert supports == {'"GET|POST" -> "!lock"': 1, '"*" -> "a-[1]"': 1}


def test_the_old_spelling_is_refused_with_advice_wherever_it_is_typed(tmp_path):
    (path := tmp_path / "log.csv").write_text(LOG)
    text, log = "GET|POST -> !lock", epimine.scan(path)
    for ask in (
        lambda: epimine.count(log, text, window=9),
        lambda: epimine.count(log, text, window=9, one_pass=True),
        lambda: epimine.find(log, text),
        lambda: epimine.funnel(log, text, window=9),
        lambda: epimine.predict(log, "*", window=9, horizon=1, episode=text),
        lambda: list(epimine.watch(path, episode=text, window=9)),
        lambda: epimine.StreamCounter(episode=text),
    ):
        with pytest.raises(epimine.EpimineError, match="quotes"):
            ask()
