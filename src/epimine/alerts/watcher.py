"""A model applied to events as they arrive."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from epimine.alerts.lanes import LANES, Lanes
from epimine.alerts.lateness import WaitingRoom
from epimine.alerts.model import Model
from epimine.alerts.raising import Rulebook, mark_chatter, raise_alerts, trace_alerts
from epimine.episodes import event
from epimine.errors import EpimineError
from epimine.kernels.arrays import Flags, Ints
from epimine.log.batch import EventBatch, refine
from epimine.log.clock import Clock, Duration
from epimine.log.names import Names
from epimine.log.options import ReadOptions
from epimine.log.scope import Scope
from epimine.machines.advance import Events
from epimine.machines.layout import NONE, STEP, Table
from epimine.machines.running import LONGEST, Machines
from epimine.reading.text import UNDECODED

_ANY_CLOCK = Clock(Fraction(1, 10**9), blank=True)
_EVENTS_AT_ONCE = 1 << 16
_PLACES_AT_ONCE = 1 << 18  # of alerts times their events
RECENT_INSTANTS = 50_000


class Watcher:
    """Raises the alerts of a model's rules. `on_late` hears of events that came too late: how many, and the first.

    `on_stray` hears of each time that later rows of its group showed to be wrong.
    Each target event is announced to the machines by a marker, an event of a type of its own just before it.
    """

    def __init__(
        self,
        model: Model,
        reading: ReadOptions,
        *,
        lateness: Duration = 0,
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
        on_late: Callable[[int, str], None] = lambda count, first: None,
        on_stray: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.model, self._targets, self._on_late, self._on_stray = model, model.targets, on_late, on_stray
        self.scope = Scope.of(_ANY_CLOCK, model.window, "minimal", min_gap, max_gap)
        durations = {
            "--window": None if self.scope.window is None else model.window,
            "--horizon": model.horizon,
            "--quiet": model.horizon if model.quiet is None else model.quiet,
            "--lateness": lateness,
            "--debounce": reading.debounce,
            "--min-gap": min_gap,
            "--max-gap": max_gap,
        }
        self._durations = {option: value for option, value in durations.items() if value is not None}
        self.lengths = {option: _ANY_CLOCK.length(value, option) for option, value in self._durations.items()}
        if self._targets and "--quiet" not in self.lengths:
            raise EpimineError("A target needs --horizon or --quiet, to say how long its incidents last.")

        markers = [event(f"{UNDECODED}{place}") for place in range(len(self._targets))]  # no real type has that mark
        episodes = [*(rule.episode for rule in model.rules), *markers]
        memory = max(self.lengths.get(option, Fraction(0)) for option in ("--horizon", "--quiet", "--debounce"))
        self.machines = Machines(
            episodes, self.scope, _ANY_CLOCK.tick, reading.ties or "unordered", traces=True, memory=memory, lanes=LANES
        )
        self.lanes = Lanes(self.machines)
        network = self.machines.network
        self.types = Names(network.types, fixed=not self.is_debounced)
        self._type_names = pl.Series("type", list(network.types), pl.String)
        self._marker_types = np.array([network.types[marker.name] for marker in markers], np.int32)
        self._book = self._rulebook()
        self._rules = pl.DataFrame(
            [(rule.episode.text, rule.target and rule.target.name) for rule in model.rules],
            {"episode": pl.String, "target": pl.String},
            orient="row",
        ).drop(*["target"] * (not self._targets))
        self._flags = [f"target {place}" for place in range(len(self._targets))]
        schema = {"time": pl.Int64, "type": pl.String, "group": pl.String, "row": pl.Int64, "turn": pl.Boolean}
        # A target silences the alerts of its own tick, so it must go first, whichever row it is.
        self._sorts_ties = bool(self._targets) and reading.ties != "row-order"
        self.room = WaitingRoom(
            schema | dict.fromkeys(self._flags, pl.Boolean), self._sorts_ties, bool(self.lengths["--lateness"])
        )

    def _rulebook(self) -> Rulebook:
        network, rules = self.machines.network, self.model.rules
        count, parts = len(network.nodes), network.nodes[["kind", "left", "right"]].tolist()
        first_rule, marker_keys = np.full((2, count), NONE, np.int32)
        next_rule, rule_keys, target_keys = np.full((3, len(rules)), NONE, np.int32)
        marker_keys[network.roots[len(rules) :]] = count + np.arange(len(self._targets))
        for place, rule in reversed(list(enumerate(rules))):
            next_rule[place], first_rule[network.roots[place]] = first_rule[network.roots[place]], place
            target_keys[place] = count + self._targets.index(rule.target) if rule.target else NONE
            rule_keys[place] = count + len(self._targets) + place if "--horizon" in self.lengths else NONE
        node_lists = []
        for root in network.roots[: len(rules)].tolist():
            found, pending = {NONE}, [root]
            while pending:
                if (node := pending.pop()) not in found:
                    found.add(node)
                    pending += parts[node][1 : 2 if parts[node][0] == STEP else 3]
            node_lists.append(sorted(found)[1:])
        starts, nodes = np.cumsum([0, *map(len, node_lists)]), np.concatenate(node_lists).astype(np.int32)
        return Rulebook(first_rule, next_rule, marker_keys, target_keys, rule_keys, starts, nodes)

    @property
    def clock(self) -> Clock:
        return self.machines.clock or _ANY_CLOCK

    def _ticks(self, option: str, rounded: Callable[[Fraction], int] = math.floor) -> int:
        return min(rounded(self.lengths.get(option, Fraction(0)) / self.clock.tick), LONGEST)

    def take(self, batch: EventBatch) -> Iterator[pl.DataFrame]:
        """The alerts that a batch raises, in tables of the columns time, group, episode, target and events."""
        assert batch.times is not None
        if batch.clock != self.clock:
            for option, duration in self._durations.items():
                batch.clock.length(duration, option)
            known = self.machines.clock or batch.clock  # a rotated file starts again from a coarse tick
            finer = replace(batch.clock, tick=min(known.tick, batch.clock.tick))
            self.room.refine(known, finer)
            self.lanes.refine(known, finer)
            self.machines.use_clock(finer)
        flags = {name: target.in_batch(batch) for name, target in zip(self._flags, self._targets, strict=True)}
        columns = {
            "time": refine(batch.times, batch.clock, self.clock),
            "type": batch.types,
            "group": pl.repeat(None, len(batch.rows), dtype=pl.String, eager=True)
            if batch.groups is None
            else batch.groups,
            "row": batch.rows,
            "turn": ~np.logical_or.reduce([np.zeros(len(batch.rows), bool), *flags.values()]),
        }
        wait = self._ticks("--lateness") + 1 if self._sorts_ties else self._ticks("--lateness", math.ceil)
        yield from self._run(self.room.pass_through(pl.DataFrame(columns | flags), wait))

    def flush(self) -> Iterator[pl.DataFrame]:
        """The alerts of the events that still wait for stragglers."""
        yield from self._run(self.room.empty())

    def _run(self, arrivals: pl.DataFrame) -> Iterator[pl.DataFrame]:
        machines = self.machines
        for piece in arrivals.iter_slices(_EVENTS_AT_ONCE):
            types, groups = self.types.encode(piece["type"]), None if piece["group"].has_nulls() else piece["group"]
            events = machines.events(piece["time"].to_numpy(), types, groups, piece["row"].to_numpy())
            begin = 0
            while begin < piece.height:
                stop = self.lanes.route(events, begin, machines.lifetime)
                yield from self._feed(piece[begin:stop], Events._make(column[begin:stop] for column in events))
                if stop < piece.height:
                    self._turn_back(int(events.groups[stop]), int(events.rows[stop]))
                begin = stop
            if (kept := machines.forget(self._idle)) is not None:
                self.lanes.keep(kept)

    def _feed(self, piece: pl.DataFrame, events: Events) -> Iterator[pl.DataFrame]:
        machines = self.machines
        events, sources = self._as_sent(piece, events)
        source_of_group = np.empty(len(machines.groups), np.int64)
        source_of_group[events.groups] = sources
        for made in machines.feed(events):
            for alerts in self._alerts_among(made):
                groups = machines.state.matches["group"][alerts[:, 0]]
                yield self._table(alerts, piece["group"].gather(source_of_group[groups]))
        if events.behind.any():
            late = np.unique(sources[events.behind > 0])
            time, by = piece["time"][late[:1]], self.clock.describe(int(events.behind[events.behind > 0][0]))
            first = f"Row {piece['row'][int(late[0])]:,}, at {self.clock.times(time)[0]}, is {by} behind its group."
            self._on_late(len(late), first)

    def _turn_back(self, place: int, row: int) -> None:
        ticks, stray = self.lanes.turn_back(place)
        time = self.clock.times(pl.Series([ticks]))[0]
        self._on_stray(
            f"The group of row {row:,} had reached {time}, but its rows keep to an earlier time. It starts afresh."
            if stray is None
            else f"Row {stray:,}, at {time}, is far ahead of the next rows of its group, which goes on without it."
        )

    @property
    def is_debounced(self) -> bool:
        return bool(self.lengths.get("--debounce"))

    def _as_sent(self, piece: pl.DataFrame, events: Events) -> tuple[Events, np.ndarray]:
        """The events for the machines, markers included, and the row of the piece that each comes from."""
        machines, is_chatter = self.machines, np.zeros(piece.height, bool)
        if self.is_debounced:
            machines.reserve(piece.height)
            first_key = len(machines.network.nodes) + len(self._targets) + len(self.model.rules)
            gap = np.uint64(self._ticks("--debounce", math.ceil) - 1)
            mark_chatter(machines.state, events, first_key, gap, is_chatter)
        elif piece["turn"].all():
            return events, np.arange(piece.height)
        is_sent = np.column_stack([*(piece[name].to_numpy() for name in self._flags), np.ones(piece.height, bool)])
        is_sent[is_chatter, :-1], events.types[is_chatter] = False, NONE  # chatter only moves its group's time on
        sources, kinds = np.divmod(np.flatnonzero(is_sent), is_sent.shape[1])
        events, is_marker = Events._make(column[sources] for column in events), kinds < len(self._flags)
        events.types[is_marker] = self._marker_types[kinds[is_marker]]
        return events, sources

    def _alerts_among(self, made: range) -> Iterator[Ints]:
        """Rows (match, rule), in pieces so that memory stays small however many rules match."""
        machines, book = self.machines, self._book
        matches = machines.state.matches[made.start : made.stop]
        places = made.start + np.flatnonzero(
            matches["is_minimal"] & machines.network.nodes["is_episode"][matches["node"]]
        )
        quiet, horizon = (np.uint64(self._ticks(option)) for option in ("--quiet", "--horizon"))
        most_rules = len(self._targets) + 1  # rules are distinct, so those of one episode differ in their target
        step = _PLACES_AT_ONCE // (most_rules * int(np.diff(book.node_starts).max())) + 1
        for first in range(0, len(places), step):
            some = places[first : first + step]
            alerts = np.empty((len(some) * most_rules, 2), np.int32)
            machines.reserve(len(alerts) if self._targets or "--horizon" in self.lengths else 0)
            if count := raise_alerts(book, machines.state, some, quiet, horizon, alerts):
                yield alerts[:count]

    def _table(self, alerts: Ints, groups: pl.Series) -> pl.DataFrame:
        nodes, matches = self.machines.network.nodes, self.machines.state.matches
        traced = np.empty((np.diff(self._book.node_starts)[alerts[:, 1]].sum(), 2), np.int32)
        count = trace_alerts(self._book, nodes, matches, alerts, np.empty(len(nodes), np.int32), traced)
        owners, steps = traced[:count].T
        events = pl.DataFrame(
            {
                "time": self.clock.times(pl.Series(matches["end_time"][steps])),
                "type": self._type_names.gather(nodes["right"][matches["node"][steps]]),
                "row": matches["row"][steps],
            }
        )
        lists = pl.DataFrame({"alert": pl.Series(owners).set_sorted(), "events": events.to_struct()})
        times = self.clock.times(pl.Series(matches["end_time"][alerts[:, 0]]))
        table = pl.DataFrame({"time": times, "group": groups}).hstack(self._rules[alerts[:, 1]])
        return table.with_columns(lists.group_by("alert", maintain_order=True).agg("events")["events"])

    def _idle(self, groups: Table) -> Flags:
        """The groups not heard from of late that the others have left behind. One wild clock moves no median."""
        is_recent = groups["instant"] >= max(groups["instant"].max() - RECENT_INSTANTS, 0)
        times = groups["last"][is_recent]
        now = int(np.partition(times, len(times) // 2)[len(times) // 2])
        return (groups["instant"] == NONE) | (~is_recent & (groups["last"] < now - self.machines.lifetime))
