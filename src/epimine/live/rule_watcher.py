"""The consumer that raises the alerts of a model's rules."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.alerts.model import Model, Rule, rule_record
from epimine.automata.advance import EncodedEvents
from epimine.automata.layout import NONE, STEP, Records
from epimine.automata.patterns.running import PatternMachines
from epimine.automata.running import LONGEST, Machines
from epimine.counting.measures import MINIMAL
from epimine.counting.scope import Scope, named_bounds
from epimine.episodes import event, parse, refuse_unquoted_types
from epimine.errors import EpimineError, did_you_mean
from epimine.live.clock_jumps import LANES, ClockJumpGuard
from epimine.live.consumer import ANY_CLOCK, TICK_IS_WHOLE_SECONDS, Forgotten, Snapshot
from epimine.live.raising import ALERT, ALERT_EVENT, Rulebook, raise_alerts, trace_alerts
from epimine.live.watermark import Passed, Watermark
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock, Duration
from epimine.log.names import Names
from epimine.log.options import Ties
from epimine.reading.text import UNDECODED, shown

_PLACES_AT_ONCE = 1 << 18  # of alerts times their events
_MOST_TYPES_NAMED = 10
_TYPES_TO_SUGGEST_FROM = 1000
RECENT_INSTANTS = 50_000


class RuleWatcher:
    """A `TimedConsumer` whose results are alerts, with the columns time, group, episode, target and events.

    Each target event is announced to the machines by a marker, an event of a type of its own just before it.
    """

    noun, late_behind = "alert", "its group"

    def __init__(
        self,
        model: Model,
        ties: Ties,
        *,
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
    ) -> None:
        self._model, self._targets = model, model.targets
        self._episodes, self._ties = [rule.episode for rule in model.rules], ties
        self._scope = scope = Scope.of(ANY_CLOCK, model.window, MINIMAL, min_gap, max_gap)
        for episode in self._episodes:
            scope.check_deadline(episode)
        durations = {
            "--window": None if scope.window is None else model.window,
            "--horizon": model.horizon,
            "--quiet": model.horizon if model.quiet is None else model.quiet,
            "--min-gap": min_gap,
            "--max-gap": max_gap,
        }
        self._durations = {option: value for option, value in durations.items() if value is not None}
        self._lengths = {option: ANY_CLOCK.length(value, option) for option, value in self._durations.items()}
        if self._targets and "--quiet" not in self._lengths:
            raise EpimineError("A target needs --horizon or --quiet, to say how long its incidents last.")
        self.terms = {
            "rules": [rule_record(rule) for rule in model.rules],
            **{option: str(length) for option, length in self._lengths.items()},
        }
        # A target silences the alerts of its own tick, so it must go first, whichever row it is.
        self.flags = [f"target {place}" for place in range(len(self._targets))]

        markers = [event(f"{UNDECODED}{place}") for place in range(len(self._targets))]  # no real type has that mark
        episodes = [*self._episodes, *markers]
        memory = max(self._lengths.get(option, Fraction(0)) for option in ("--horizon", "--quiet"))
        options: dict[str, Any] = {"traces": True, "memory": memory, "lanes": LANES}
        self._patterns = None
        if any(episode.is_pattern for episode in episodes):
            names = [marker.name for marker in markers]
            self._patterns = PatternMachines(episodes, scope, ties, share_time=True, markers=names, **options)
        self._machines = self._patterns or Machines(episodes, scope, ties, **options)
        network = self._machines.network
        self._types = Names(network.types, fixed=True)
        self._type_names = pl.Series("type", list(network.types), pl.String)
        self._marker_types = np.array([network.types[marker.name] for marker in markers], np.int32)
        self._book = self._rulebook()
        labels = {"episode": [rule.episode.text for rule in model.rules]}
        if self._targets:
            labels["target"] = [rule.target and rule.target.name for rule in model.rules]  # type: ignore[misc]
        self._rules = pl.DataFrame(labels, dict.fromkeys(labels, pl.String))
        named = [*network.types, *(target.name for target in self._targets if target.condition is None)]
        self._unseen = [name for name in dict.fromkeys(named) if UNDECODED not in name]
        self._some_seen: dict[str, None] = {}

    def _rulebook(self) -> Rulebook:
        network, rules = self._machines.network, self._model.rules
        count, parts = len(network.nodes), network.nodes[["kind", "left", "right"]].tolist()
        first_rule, marker_keys = np.full((2, count), NONE, np.int32)
        next_rule, rule_keys, target_keys = np.full((3, len(rules)), NONE, np.int32)
        marker_keys[network.roots[len(rules) :]] = count + np.arange(len(self._targets))
        for place, rule in reversed(list(enumerate(rules))):
            next_rule[place], first_rule[network.roots[place]] = first_rule[network.roots[place]], place
            target_keys[place] = count + self._targets.index(rule.target) if rule.target else NONE
            rule_keys[place] = count + len(self._targets) + place if "--horizon" in self._lengths else NONE
        node_lists = []
        for root in network.roots[: len(rules)].tolist():
            found, pending = {NONE}, [root]
            while pending:
                if (node := pending.pop()) not in found:
                    found.add(node)
                    pending += parts[node][1 : 2 if parts[node][0] == STEP else 3]
            node_lists.append(sorted(found)[1:])
        starts, nodes = np.cumsum([0, *map(len, node_lists)]), np.concatenate(node_lists).astype(np.int32)
        sizes = np.array([episode.size for episode in self._episodes])
        return Rulebook(first_rule, next_rule, marker_keys, target_keys, rule_keys, starts, nodes, sizes)

    @property
    def _clock(self) -> Clock:
        return self._machines.clock or ANY_CLOCK

    @property
    def lifetime(self) -> int:
        return self._machines.lifetime

    @property
    def needs_time_order(self) -> bool:
        return self._patterns is not None and self._patterns.needs_time_order

    @property
    def longest_absence(self) -> int:
        return self._patterns.longest_absence if self._patterns else 0

    def _ticks(self, option: str) -> int:
        return min(math.floor(self._lengths.get(option, Fraction(0)) / self._clock.tick), LONGEST)

    def use_clock(self, clock: Clock) -> None:
        for option, duration in chain(self._durations.items(), *map(named_bounds, self._episodes)):
            clock.length(duration, option)
        if self._machines.clock is None:
            self._scope.on(clock).warn_of_unmet_bounds(self._episodes, self._ties)
        self._machines.use_clock(clock)

    def flag(self, batch: EventBatch) -> list[NDArray[np.bool_]]:
        if unquoted := [name for episode in self._episodes for name in episode.unquoted]:
            refuse_unquoted_types(self._episodes, batch.types.filter(batch.types.is_in(unquoted)))
        if self._unseen:
            types = batch.types.unique(maintain_order=True)
            self._unseen = pl.Series(self._unseen).filter(~pl.Series(self._unseen).is_in(types.implode())).to_list()
            if len(self._some_seen) < _TYPES_TO_SUGGEST_FROM:
                self._some_seen |= dict.fromkeys(types.head(_TYPES_TO_SUGGEST_FROM))
        columns = [] if batch.columns is None else batch.columns.columns
        return [
            np.zeros(len(batch.rows), bool)
            if target.condition is not None and target.condition.column not in columns
            else target.in_batch(batch, self._model.reading.get("decimal_mark"))
            for target in self._targets
        ]

    def encode(self, piece: pl.DataFrame) -> EncodedEvents:
        types, groups = self._types.encode(piece["type"]), None if piece["group"].has_nulls() else piece["group"]
        return self._machines.events(piece["time"].to_numpy(), types, groups, piece["row"].to_numpy())

    def take(self, piece: pl.DataFrame, events: EncodedEvents) -> Iterator[pl.DataFrame]:
        sent, sources = self._as_sent(piece, events)
        if self._patterns and self.needs_time_order:
            yield from self._tables(self._patterns.feed(sent, piece["passed"].to_numpy()[sources]))
        else:
            yield from self._tables(self._machines.feed(sent))
        if sent.behind.any():
            events.behind[sources] = sent.behind

    def pass_time(self, silence: float) -> Iterator[pl.DataFrame]:
        if self._patterns and silence >= TICK_IS_WHOLE_SECONDS:
            yield from self._tables(self._patterns.pass_time(ends_ticks=True))

    def begin_at(self, time: int) -> None:
        if self._patterns:
            self._patterns.begin_at(time)

    def pass_deadlines(self, passed: Passed) -> Iterator[pl.DataFrame]:
        if self._patterns:
            if passed.suspect is not None:
                self._patterns.hasten(passed.suspect, passed.suspect_until)
            yield from self._tables(self._patterns.pass_time(passed.until))

    def clear(self, places: Sequence[int]) -> None:
        self._machines.clear(places)

    def forget(self) -> Forgotten | None:
        if not self._machines.is_crowded:
            return None
        names = pl.Series(self._machines.group_names.names, dtype=pl.String)
        kept = self._machines.forget(self._idle)
        return None if kept is None else Forgotten(kept, names.filter(~kept))

    def remarks(self) -> list[str]:
        if not self._unseen:
            return []
        names = ", ".join(map(shown, self._unseen[:_MOST_TYPES_NAMED]))
        if len(self._unseen) > _MOST_TYPES_NAMED:
            names += f" and {len(self._unseen) - _MOST_TYPES_NAMED:,} more"
        others = [name for name in self._some_seen if name not in self._machines.network.types]
        noun = "type" if len(self._unseen) == 1 else "types"
        return [f"The rules name the {noun} {names}, never seen so far.{did_you_mean(self._unseen[0], others)}"]

    def snapshot(self) -> Snapshot:
        facts = {"groups": self._machines.group_names.names, "unseen": self._unseen}
        return Snapshot(facts, self._machines.snapshot())

    def restore(self, facts: dict[str, Any], table_named: Callable[[str, np.dtype], Records]) -> None:
        machines = self._machines
        tables = {name: table_named(name, dtype) for name, dtype in machines.table_types.items()}
        machines.restore(tables, facts["groups"], self._clock)
        self._unseen = facts["unseen"]

    def _as_sent(self, piece: pl.DataFrame, events: EncodedEvents) -> tuple[EncodedEvents, np.ndarray]:
        """The events for the machines, markers included, and the row of the piece that each comes from."""
        if piece["is_ordinary"].all():
            return events, np.arange(piece.height)
        is_sent = np.column_stack([*(piece[name].to_numpy() for name in self.flags), np.ones(piece.height, bool)])
        sources, kinds = np.divmod(np.flatnonzero(is_sent), is_sent.shape[1])
        events, is_marker = EncodedEvents._make(column[sources] for column in events), kinds < len(self.flags)
        events.types[is_marker] = self._marker_types[kinds[is_marker]]
        return events, sources

    def _tables(self, bursts: Iterator[range]) -> Iterator[pl.DataFrame]:
        return (self._table(alerts) for made in bursts for alerts in self._alerts_among(made))

    def _alerts_among(self, made: range) -> Iterator[Records]:
        """ALERT records, in pieces so that memory stays small however many rules match."""
        machines, book = self._machines, self._book
        matches = machines.state.matches[made.start : made.stop]
        places = made.start + np.flatnonzero(
            matches["is_minimal"] & machines.network.nodes["is_episode"][matches["node"]]
        )
        quiet, horizon = (np.uint64(self._ticks(option)) for option in ("--quiet", "--horizon"))
        most_rules = len(self._targets) + 1  # rules are distinct, so those of one episode differ in their target
        step = _PLACES_AT_ONCE // (most_rules * int(book.most_events.max())) + 1
        for first in range(0, len(places), step):
            some = places[first : first + step]
            alerts = np.empty(len(some) * most_rules, ALERT)
            machines.reserve(len(alerts) if self._targets or "--horizon" in self._lengths else 0)
            if count := raise_alerts(book, machines.state, some, quiet, horizon, alerts):
                yield alerts[:count]

    def _table(self, alerts: Records) -> pl.DataFrame:
        nodes, matches = self._machines.network.nodes, self._machines.state.matches
        traced = np.empty(self._book.most_events[alerts["rule"]].sum(), ALERT_EVENT)
        count = trace_alerts(self._book, nodes, matches, alerts, np.empty(len(nodes), np.int32), traced)
        owners, steps = traced["alert"][:count], traced["step"][:count]
        events = pl.DataFrame(
            {
                "time": self._clock.times(pl.Series(matches["end_time"][steps])),
                "type": self._type_names.gather(nodes["right"][matches["node"][steps]]),
                "row": matches["row"][steps],
            }
        )
        lists = pl.DataFrame({"alert": pl.Series(owners).set_sorted(), "events": events.to_struct()})
        times = self._clock.times(pl.Series(matches["end_time"][alerts["match"]]))
        groups = self._machines.group_names.decode(matches["group"][alerts["match"]] // LANES)
        table = pl.DataFrame({"time": times, "group": groups}).hstack(self._rules[alerts["rule"]])
        return table.with_columns(lists.group_by("alert", maintain_order=True).agg("events")["events"])

    def _idle(self, groups: Records) -> NDArray[np.bool_]:
        """The groups not heard from of late that the others have left behind. One wild clock moves no median."""
        is_recent = groups["instant"] >= max(groups["instant"].max() - RECENT_INSTANTS, 0)
        times = groups["last"][is_recent]
        now = int(np.partition(times, len(times) // 2)[len(times) // 2])
        return (groups["instant"] == NONE) | (~is_recent & (groups["last"] < now - self._machines.lifetime))


def load_kernels(for_patterns: bool) -> None:
    """Raise one alert for nobody, so that the first real one does not wait for code to load."""
    watcher = RuleWatcher(Model([Rule(parse("A -> !B" if for_patterns else "A"))], 1, 1), "unordered")
    watcher.use_clock(Clock())
    piece = pl.DataFrame({"time": [0], "type": ["A"], "group": ["g"], "row": [1], "is_ordinary": [True]})
    if for_patterns:
        piece = piece.with_columns(passed=Watermark().judge(piece["time"].to_numpy(), 0, 0).passed)
    events = watcher.encode(piece)
    ClockJumpGuard().route(events, 0, watcher.lifetime)
    list(chain(watcher.take(piece, events), watcher.pass_time(math.inf), watcher.pass_deadlines(Passed(1))))
    watcher.snapshot()
