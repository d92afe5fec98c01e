"""When an incident lasts and when a rule may alert: the one rule that `predict` and `watch` both apply."""

import numpy as np

from epimine.automata.layout import elapsed
from epimine.runtime.jit import inline

NEVER = -(2**63)


@inline
def lasts_until(since: int, length: np.uint64, time: int) -> bool:
    """Whether something that began at `since`, or NEVER, still holds at `time`. Its last tick counts."""
    return since != NEVER and bool(elapsed(since, time) <= length)


@inline
def may_alert(time: int, last_target: int, quiet: np.uint64, last_alert: int, horizon: np.uint64) -> bool:
    """Whether an occurrence that ends at `time` is outside any incident, and its rule is not muted.

    The last target event may be of the same instant.
    """
    return not lasts_until(last_target, quiet, time) and not lasts_until(last_alert, horizon, time)
