"""`mine --kind parallel` beside Borgelt's FP-growth and Eclat, from loaded data to results in Python.

The peers have one thread, and are given their baskets ready made: one for each group, or one for each window. Where
windows far outnumber events, they are given each distinct basket once, with its number of windows.
"""

import gc
from collections import Counter
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import Bench, best_time, best_times, geometric_mean, print_table
from benchmarks.peers import THREADS, Answer, answer_of
from epimine.episodes import quote
from epimine.search.parallel import preparing

_RATIOS = ["Ratio", "on one thread", "with the peer's garbage collection off"]
_WINDOWS_PER_EVENT = 4

Baskets = list[tuple[int, ...]] | dict[tuple[int, ...], int]


class Input(NamedTuple):
    name: str
    window: int | None  # in ticks; None for whole groups
    support: int


# Each support was chosen with the peers alone, so that the faster takes over 50 ms.
TUNED_ON = [
    Input("moby-dick sentences", None, 36),
    Input("moby-dick", 15, 600),
    Input("moby-dick letters", 20, 3000),
    Input("turbines", 3600, 52_000),
    Input("linux", 30, 17),
    Input("openssh", 40, 2),
]
# One that is ever tuned on moves to the list above.
HELD_OUT = [
    Input("moby-dick paragraphs", None, 193),
    Input("moby-dick", 40, 3000),
    Input("lambda codons", 30, 424),
    Input("openstack", 10_000, 28_000),
    Input("spark", 40, 19),
    Input("windows", 40, 45),
]


def run(bench: Bench) -> None:
    ratios = []
    for title, inputs in (("tuned on", TUNED_ON), ("held out", HELD_OUT)):
        rows = [_against_peers(bench, each) for each in inputs]
        times = ["FP-growth, ms", "Eclat, ms", "epimine, ms"]
        print_table([f"Input ({title})", "Window", "Support", "Episodes", *times, *_RATIOS], rows)
        bench.goal(f"{title}: times faster, geometric mean", geometric_mean(row[-3] for row in rows), at_least=5)
        ratios += [row[-3:] for row in rows]
    usual, *others = zip(*ratios, strict=True)
    bench.goal("times faster, geometric mean", geometric_mean(usual), at_least=5)
    bench.goal("times faster, least", min(usual), at_least=2)
    for name, values in zip(_RATIOS[1:], others, strict=True):
        print(f"- Times faster {name}: geometric mean {geometric_mean(values):.3g}, least {min(values):.3g}")
    _options(bench)


def _against_peers(bench: Bench, each: Input) -> list[Any]:
    import fim

    log = bench.input(each.name)
    baskets = baskets_of(log, each.window)
    mine = partial(epimine.mine, log, kind="parallel", **options_of(log, each))
    peers = [partial(peer, baskets, supp=-each.support) for peer in (fim.fpgrowth, fim.eclat)]
    found = mine(threads=THREADS)
    # The peers leave out the sets that are in every basket.
    expected = answer_of(found.filter(pl.col("support") < _count(baskets)))
    seconds = []
    for peer in peers:
        took, sets = best_time(peer, repeats=2)
        assert _answer_of_peer(sets, log, _count(baskets)) == expected, f"the answers on {each.name} differ"
        seconds.append(took)
        del sets
    ours, on_one_thread = best_times([partial(mine, threads=THREADS), partial(mine, threads=1)], repeats=7)
    # The peers make two tuples for each set, and Python's collector then takes much of their time.
    gc.disable()
    try:
        uncollected, _ = best_time(peers[seconds.index(min(seconds))], repeats=2)
    finally:
        gc.enable()
    sizes = [each.window or "groups", each.support, found.height]
    ratios = [min(seconds) / ours, min(seconds) / on_one_thread, uncollected / ours]
    return [each.name, *sizes, *(1000 * took for took in (*seconds, ours)), *ratios]


def _count(baskets: Baskets) -> int:
    return sum(baskets.values()) if isinstance(baskets, dict) else len(baskets)


def _answer_of_peer(sets: list[tuple[tuple[int, ...], int]], log: epimine.EventLog, baskets: int) -> Answer:
    texts = [quote(name) for name in log.type_names]
    return {
        "{" + ", ".join([texts[code] for code in sorted(codes)]) + "}" if len(codes) > 1 else texts[codes[0]]: support
        for codes, support in sets
        if support < baskets
    }


def _options(bench: Bench) -> None:
    """What the peers are not timed on, beside the levelwise search."""
    sentences, turbines = bench.input("moby-dick sentences"), bench.input("turbines")
    by_sentence = {"window": "inf", "measure": "groups"}
    cases: list[tuple[str, epimine.EventLog, dict[str, Any]]] = [
        ("sentences", sentences, by_sentence | {"top": 50}),
        ("sentences", sentences, by_sentence | {"top": 20_000, "min_size": 3}),
        ("sentences", sentences, by_sentence | {"min_support": 10, "include": "whale"}),
        ("sentences", sentences, by_sentence | {"min_support": 80, "keep": "closed"}),
        ("sentences", sentences, by_sentence | {"min_support": 80, "keep": "maximal"}),
        ("sentences", sentences, {"window": 15, "measure": "groups", "min_support": 30}),
        ("turbines", turbines, {"window": "1h", "top": 50_000}),
        ("turbines", turbines, {"window": "1h", "min_support": 65_000, "keep": "closed"}),
    ]
    rows = []
    for name, log, options in cases:
        mine = partial(epimine.mine, log, kind="parallel", threads=THREADS, **options)
        ours, found = best_time(mine, repeats=5)
        with mock.patch.object(preparing, "prepare", return_value=None):
            levelwise, expected = best_time(mine, repeats=2)
        assert found.equals(expected), f"the answers for {options} differ"
        shown = ", ".join(f"{option}={value}" for option, value in options.items())
        rows.append([name, shown, found.height, levelwise * 1000, ours * 1000, levelwise / ours])
    print_table(["Input", "Options", "Episodes", "Levelwise, ms", "epimine, ms", "Ratio"], rows)
    bench.goal("with options, times faster than the levelwise search, least", min(row[-1] for row in rows), at_least=2)


def baskets_of(log: epimine.EventLog, window: int | None) -> Baskets:
    groups = np.split(np.arange(len(log)), log.group_starts[1:-1])
    if window is None:
        return [tuple(set(log.types[events].tolist())) for events in groups]
    stretches: list[tuple[tuple[int, ...], int]] = []
    for events in groups:
        times, types = log.times[events], log.types[events].tolist()
        cuts = np.union1d(times, times + window)
        firsts, stops = (np.searchsorted(times, ends, side="right").tolist() for ends in (cuts - window, cuts))
        lengths = np.diff(cuts).tolist()
        stretches += [
            (tuple(sorted(set(types[first:stop]))), length)
            for first, stop, length in zip(firsts, stops, lengths, strict=False)
            if stop > first
        ]
    if sum(length for _, length in stretches) <= _WINDOWS_PER_EVENT * len(log):
        return [basket for basket, length in stretches for _ in range(length)]
    weights: Counter[tuple[int, ...]] = Counter()
    for basket, length in stretches:
        weights[basket] += length
    return dict(weights)


def options_of(log: epimine.EventLog, each: Input) -> dict[str, Any]:
    if each.window is None:
        return {"window": "inf", "measure": "groups", "min_support": each.support}
    window = f"{float(each.window * log.clock.tick)}s" if log.clock.dated else each.window
    return {"window": window, "min_support": each.support}
