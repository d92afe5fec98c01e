"""`epimine stream`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.output import chosen_format, readable, write
from epimine.errors import EpimineError

if TYPE_CHECKING:
    import polars as pl

    from epimine.streams.stream_counter import StreamCounter

DEFAULT_TOP = 10


def stream(
    files: Annotated[
        list[str] | None, Parameter(name="FILE", help="Files or globs; the default is standard input.")
    ] = None,
    /,
    *,
    max_size: shared.OptionalWhole = None,
    max_gap: str | None = None,
    last: str | None = None,
    episode: list[str] | None = None,
    top: shared.OptionalWhole = None,
    approximate: bool = False,
    memory: str | None = None,
    every: shared.OptionalWhole = None,
    checkpoint: Path | None = None,
    append: bool = False,
    scheduler: str | None = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Count all short sequences of an endless stream, exactly and in one pass.

    Items are taken in the order of their rows. The end of the input, or Ctrl-C, prints the result.

    For example:
      epimine stream genome.fa --tokens chars --max-size 6
      epimine stream alarms.csv --by site --max-size 3 --max-gap 5m
      tail -f clicks.txt | epimine stream --tokens lines --max-gap 1 --last 100000 --every 1000

    Parameters
    ----------
    max_size
        The longest sequences to count. The default is 3.
    max_gap
        How far apart consecutive steps may be: a number of items (1 is adjacent) or a duration such as 30s.
    last
        Count within the newest items only: a number of them in each group, or a duration such as 1h.
    episode
        Count only this sequence, such as 'A -> B -> A', of any size. Repeat it for more.
    top
        Give this many sequences of each size. The default is 10 in a table, and all in other formats.
    approximate
        Keep the heaviest sequences that fit --memory, each with a lower and an upper bound. It needs --max-gap.
    memory
        The limit for the counter's tables, such as 2GB. The default is half of what is free.
    every
        Print the top sequences after each so many items: to standard error unless the result is a table on screen.
    checkpoint
        Keep the counter in this file. A rerun on the same input goes on where the last one stopped.
    append
        The input comes after all that --checkpoint has counted, as a live pipe does. Files that it knows are resumed.
    scheduler
        The address of a Dask scheduler, whose workers count pieces of the files. Not with --max-gap or --last.
    """
    files = files or ["-"]
    on_screen = chosen_format(output, files, has_supports=True) == "table" and output.output is None
    if checkpoint and output.output and checkpoint.resolve() == output.output.resolve():
        raise EpimineError(f"-o {output.output} would replace the checkpoint. Name another file.")
    shared.limit_threads(threads)
    cut = on_screen and top is None and not episode

    def show_top(counter: "StreamCounter") -> None:
        frame = counter.to_frame(DEFAULT_TOP if top is None and not episode else top)
        text = _table(frame, [f"After {counter.items:,} items:"], [])
        print(text, file=sys.stdout if on_screen else sys.stderr, flush=True)

    def show(frame: "pl.DataFrame", above: list[str]) -> None:
        if on_screen:
            is_cut = cut and bool((frame["size"].unique_counts() == DEFAULT_TOP).any())
            below = ["Support counts the ways to pick the items in this order."]
            if approximate:
                below.append("Each true support is from `lower` to `upper`.")
            if is_cut:
                below.append(
                    f"These are the first {DEFAULT_TOP} of each size. Get more with --top, or all with -o FILE."
                )
            sys.stdout.write(_table(frame, above, below))
        else:
            write(frame, output, above)
        sys.stdout.flush()

    def show_so_far(counter: "StreamCounter") -> None:
        show(counter.to_frame(), [f"Stopped after {counter.items:,} items."])

    frame = epimine.stream(
        files,
        max_size=max_size,
        max_gap=max_gap,
        last=last,
        episode=episode,
        top=DEFAULT_TOP if cut else top,
        approximate=approximate,
        memory=memory,
        every=every,
        report=None if every is None else show_top,
        on_interrupt=show_so_far,
        on_full=show_so_far,
        checkpoint=checkpoint,
        append=append,
        scheduler=scheduler,
        threads=threads,
        **asdict(reading),
    )
    show(frame, [])


def _table(frame: "pl.DataFrame", above: list[str], below: list[str]) -> str:
    """Size by size, because the supports of different sizes do not compare."""
    return readable(frame.sort("size", maintain_order=True), above, below, rows=frame.height)
