"""What a log holds, as a phrase."""

import polars as pl

from epimine.log.clock import Clock
from epimine.runtime.messages import counted


def describe_log(events: int, types: int, groups: int, clock: Clock, span: tuple[int, int] | None) -> str:
    text = f"{counted(events, 'event')} of {counted(types, 'type')}"
    if groups > 1:
        text += f" in {groups:,} groups"
    if span is not None:
        first, last = clock.times(pl.Series(span))
        text += f", from {first} to {last}"
    return text
