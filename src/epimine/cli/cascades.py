"""`epimine cascades`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.captions import what_was_read
from epimine.cli.causes import LONGEST_DELAY, Save, Topology
from epimine.cli.output import SHOWN_ROWS, chosen_format, write
from epimine.errors import EpimineError
from epimine.runtime.messages import counted, note

if TYPE_CHECKING:
    import polars as pl

    from epimine.causality.cascades import Cascades

_DEEPEST_DRAWN = 12


def cascades(
    files: shared.Files,
    /,
    *,
    window: Annotated[str | None, LONGEST_DELAY] = None,
    topology: Topology = None,
    model: Annotated[Path | None, Parameter(help="Causes that `epimine causes --save` wrote.")] = None,
    min_events: Annotated[shared.Whole, Parameter(help="Keep the cascades of at least this many events.")] = 1,
    members: Annotated[bool, Parameter(help="Give a row for each event instead, with its cascade and parent.")] = False,
    tree: Annotated[shared.OptionalWhole, Parameter(help="Show the cascade of this number as a tree.")] = None,
    save: Save = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Show a log as cascades: each is a root event and all that it set off.

    For example:
      epimine cascades alarms.csv --by site --window 15m --min-events 4
      epimine cascades alarms.csv --by site --window 15m --tree 1042
      epimine cascades today.csv --model causes.json --members -o members.csv
    """
    inputs = [*files, *(str(path) for path in (topology, model) if path)]
    is_table = chosen_format(output, inputs) == "table"
    if members and tree is not None:
        raise EpimineError("--members lists every cascade's events, and --tree shows one's. Give one of them.")
    log = shared.scan_log(files, reading, threads)
    found = epimine.find_cascades(
        log, window=window, topology=topology, model=model, min_events=min_events, save=save, threads=threads
    )
    if save is not None:
        note(f"Saved the model to {save}.")
    frame = found.tree(tree) if tree is not None else found.members() if members else found.to_frame()
    if not is_table:
        write(frame, output)
    elif tree is not None:
        write(_drawn(frame), output, [f"Cascade {tree} has {counted(frame.height, 'event')}."])
    else:
        write(frame, output, [what_was_read(found.log.describe()), _totals(found)], _advice(found))


def _totals(found: "Cascades") -> str:
    sizes = found.sizes
    text = f"{counted(int(sizes.sum()), 'event')} became {counted(len(sizes), 'cascade')}."
    least = max(found.min_events, 2)
    large = sizes[sizes >= least]
    if len(large) == 1:
        return f"{text} Of those, 1 has {least:,} or more events."
    return f"{text} Of those, {len(large):,} have {least:,} or more events, and hold {int(large.sum()):,} in all."


def _advice(found: "Cascades") -> list[str]:
    sizes = found.sizes
    if not len(sizes) or sizes.max() < 2:
        return []
    fewer = " --min-events keeps the floods." if (sizes >= found.min_events).sum() > SHOWN_ROWS else ""
    return [f"The largest has {sizes.max():,} events: see it with --tree {found.largest}.{fewer}"]


def _drawn(tree: "pl.DataFrame") -> "pl.DataFrame":
    """Each type under its parent. An only child of its parent's type stays in line with it, since chatter is long."""
    import polars as pl

    events = tree.select("row", "parent", "type").rows()
    first_child = {parent: row for row, parent, _ in reversed(events)}
    last_child = {parent: row for row, parent, _ in events}
    type_of = {row: name for row, _, name in events}
    indents: dict[int, list[str]] = {}  # of the lines below each event
    lines = []
    for row, parent, name in events:
        indent = indents.get(parent, [])
        if parent is None or (first_child[parent] == last_child[parent] and type_of[parent] == name):
            indents[row], branches = indent, indent
        else:
            is_last = last_child[parent] == row
            indents[row] = [*indent, "   " if is_last else "│  "][-_DEEPEST_DRAWN:]
            branches = [*indents[row][:-1], "└─ " if is_last else "├─ "]
        lines.append("".join(branches) + name)
    return tree.select(pl.Series("event", lines), "group", "time", "delay", "row", "parent")
