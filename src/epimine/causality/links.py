"""What is learnt for each type: the links into it, and its roots in each group."""

from dataclasses import dataclass, replace

import polars as pl

# The events that no link explains. Types and groups are places in the model's lists.
ROOTS_SCHEMA = pl.Schema({"type": pl.Int32, "group": pl.Int32, "roots": pl.Float64})


@dataclass(frozen=True)
class CausalLink:
    """Each event of the cause raises the effect's rate by rates[reach][b], at lags from edges[b] up to edges[b + 1].

    The first reach is the event's own group, and the second, if there is one, each of its neighbours.
    """

    cause: int  # a place in the model's types
    effect: int
    gain: float
    share: float
    delay: int
    across: float
    edges: list[int]
    rates: list[list[float]]  # in events a tick

    def in_ticks(self, step: int, window: int) -> "CausalLink":
        """A link that was measured in steps of so many ticks."""
        edges = [min(edge * step, window) for edge in self.edges]
        rates = [[rate / step for rate in reach] for reach in self.rates]
        return replace(self, delay=self.delay * step, edges=edges, rates=rates)
