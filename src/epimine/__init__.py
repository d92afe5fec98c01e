"""Find episodes in event logs: events that recur together within a time window."""

from importlib import import_module
from typing import TYPE_CHECKING

from epimine.errors import EpimineError as EpimineError

__version__ = "0.2.0"

# Numba and Polars load on first use, so that `epimine --help` needs neither.
_HOMES = {
    "CauseModel": "causality.model",
    "Episode": "episodes",
    "EventLog": "log.eventlog",
    "Model": "alerts.model",
    "StreamCounter": "streams.stream_counter",
    "alert_tables": "api.watch",
    "backtest": "api.predict",
    "cascade_members": "api.causes",
    "cascades": "api.causes",
    "causes": "api.causes",
    "compare": "api.cases",
    "comparison": "api.cases",
    "compile": "api.compile",
    "count": "api.count",
    "events": "api.inspect",
    "features": "api.cases",
    "find": "api.find",
    "find_cascades": "api.causes",
    "funnel": "api.funnel",
    "inspect": "api.inspect",
    "learn_causes": "api.causes",
    "mine": "api.mine",
    "parse": "episodes",
    "predict": "api.predict",
    "read": "api.read",
    "report": "api.report",
    "rules": "api.rules",
    "scan": "api.read",
    "steps": "api.tables",
    "stream": "api.stream",
    "summarize": "api.summarize",
    "watch": "api.watch",
    "write": "api.tables",
}

if TYPE_CHECKING:
    from epimine.alerts.model import Model as Model
    from epimine.api.cases import compare as compare
    from epimine.api.cases import comparison as comparison
    from epimine.api.cases import features as features
    from epimine.api.causes import cascade_members as cascade_members
    from epimine.api.causes import cascades as cascades
    from epimine.api.causes import causes as causes
    from epimine.api.causes import find_cascades as find_cascades
    from epimine.api.causes import learn_causes as learn_causes
    from epimine.api.compile import compile as compile
    from epimine.api.count import count as count
    from epimine.api.find import find as find
    from epimine.api.funnel import funnel as funnel
    from epimine.api.inspect import events as events
    from epimine.api.inspect import inspect as inspect
    from epimine.api.mine import mine as mine
    from epimine.api.predict import backtest as backtest
    from epimine.api.predict import predict as predict
    from epimine.api.read import read as read
    from epimine.api.read import scan as scan
    from epimine.api.report import report as report
    from epimine.api.rules import rules as rules
    from epimine.api.stream import stream as stream
    from epimine.api.summarize import summarize as summarize
    from epimine.api.tables import steps as steps
    from epimine.api.tables import write as write
    from epimine.api.watch import alert_tables as alert_tables
    from epimine.api.watch import watch as watch
    from epimine.causality.model import CauseModel as CauseModel
    from epimine.episodes import Episode as Episode
    from epimine.episodes import parse as parse
    from epimine.log.eventlog import EventLog as EventLog
    from epimine.streams.stream_counter import StreamCounter as StreamCounter
else:  # a type checker that saw `__getattr__` would accept any name
    __all__ = ["EpimineError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name == "sklearn":  # an extra, so it is not in `__all__`
            return import_module("epimine.sklearn")
        if name not in _HOMES:
            raise AttributeError(f"module 'epimine' has no attribute {name!r}")
        return getattr(import_module(f"epimine.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
