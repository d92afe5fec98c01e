"""XES, the XML format of process mining. Each trace is a group, and its attributes are the columns `case:KEY`."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NoReturn
from xml.parsers import expat

from epimine.errors import EpimineError
from epimine.reading.table import Namer, Request, Roles, Table, TablePiece, numbered, text_frame
from epimine.reading.text import MAX_LINE

Record = dict[str, str]

_ROLES = Roles(["time:timestamp"], ["concept:name"], ["case:concept:name"])
# Among several files a trace's name is not enough, since each file may number its traces from 1.
_FILE_AND_TRACE = "file:trace"
# Exporters give these a placeholder as their default, such as "__INVALID__" or 1970, which must not pass for data.
_WITHOUT_DEFAULT = ("concept:name", "time:timestamp")
_ELEMENTS = ("extension", "global", "classifier", "trace", "event")
_STEP_BYTES = 1 << 20
_MAX_DEPTH = 1000


def open_xes(chunks: Iterator[bytes], request: Request) -> Table:
    blocks = _Parser(request.name, request.several).records(chunks)
    head = next(blocks, [])
    roles = _ROLES._replace(by=[_FILE_AND_TRACE]) if request.several else _ROLES
    columns = list(dict.fromkeys(chain(*_ROLES, roles.by, *head)))

    def pieces(wanted: list[str]) -> Iterator[TablePiece]:
        rows = 0
        for records in chain([head], blocks):
            frame = text_frame({name: [record.get(name) for record in records] for name in wanted})
            yield TablePiece(frame, numbered(rows + 1, len(records)), rows + len(records))
            rows += len(records)

    return Table("XES", columns, pieces, roles, more_columns=True, ordered=True)


class _Parser:
    """Takes the attributes directly inside a trace or an event, with those of `<global>` as their defaults."""

    def __init__(self, name: str, several: bool) -> None:
        self._name, self._several = name, several
        self._defaults: dict[str, Record] = {"trace": {}, "event": {}}
        self._foreign: str | None = None  # the first element that XES does not have
        self._expat = expat.ParserCreate()
        self._expat.StartElementHandler, self._expat.EndElementHandler = self._start, self._end
        self._expat.StartDoctypeDeclHandler = self._refuse_doctype
        self._open: list[Record | None] = []  # for each open element, where its children's values go
        self._trace: Record | None = None
        self._events: list[Record] = []  # of the open trace
        self._finished: list[Record] = []
        self._traces = 0
        self._unique = Namer()

    def records(self, chunks: Iterator[bytes]) -> Iterator[list[Record]]:
        fed, has_events = 0, False
        steps = (chunk[at : at + _STEP_BYTES] for chunk in chunks for at in range(0, len(chunk), _STEP_BYTES))
        for step in chain(steps, [b""]):
            try:
                self._expat.Parse(step, not step)
            except (expat.ExpatError, LookupError, ValueError) as error:
                raise EpimineError(f"{self._name} is not well-formed XML: {error}.") from error
            fed += len(step)
            if step and fed - self._expat.CurrentByteIndex > MAX_LINE:
                raise EpimineError(f"{self._name} has an element longer than the limit of {MAX_LINE:,} characters.")
            if self._finished:
                yield self._finished
                self._finished, has_events = [], True
        if self._foreign and not has_events:
            raise EpimineError(
                f"{self._name} is XML, but not XES: it has <{self._foreign}> where XES has <trace> and <event>. "
                "Export it as XES or CSV; an OCEL log must be flattened to one type of object."
            )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        record = None
        depth = len(self._open)
        if "key" in attributes and depth:
            if (parent := self._open[-1]) is not None and "value" in attributes:
                parent[attributes["key"]] = attributes["value"]
        elif not depth:
            if tag.rpartition(":")[2] != "log":
                raise EpimineError(f"{self._name} is XML, but not XES: it begins with <{tag}>, not <log>.")
        elif (kind := tag.rpartition(":")[2]) == "trace" and depth == 1:
            record = self._trace = self._defaults["trace"].copy()
        elif kind == "event" and (depth == 1 or (depth == 2 and self._trace is not None)):
            record = self._defaults["event"].copy()
            self._events.append(record)
        elif kind == "global" and depth == 1:
            record = self._defaults.setdefault(attributes.get("scope", "event"), {})
        elif kind not in _ELEMENTS and depth <= 2:
            self._foreign = self._foreign or tag
        if depth > _MAX_DEPTH:
            raise EpimineError(f"{self._name} nests elements deeper than the limit of {_MAX_DEPTH}.")
        self._open.append(record)

    def _end(self, tag: str) -> None:
        record = self._open.pop()
        if record is None or len(self._open) > 1:
            return
        case: Record = {}
        if tag.endswith("global"):
            for key in [key for key, value in record.items() if key in _WITHOUT_DEFAULT or value == "__INVALID__"]:
                del record[key]
        elif self._trace is not None:
            self._traces += 1
            case = {f"case:{key}": value for key, value in self._trace.items()}
            case["case:concept:name"] = self._unique(self._trace.get("concept:name") or f"{self._name}:{self._traces}")
        if self._several:
            prefix = f"{self._name}:"  # which a trace without a name has already
            case[_FILE_AND_TRACE] = prefix + case.get("case:concept:name", "").removeprefix(prefix)
        for event in self._events:
            event.update(case)
        self._finished += self._events
        self._trace, self._events = None, []

    def _refuse_doctype(self, *_: Any) -> NoReturn:
        raise EpimineError(f"{self._name} has a <!DOCTYPE>, which could define entities. XES has none: remove it.")
