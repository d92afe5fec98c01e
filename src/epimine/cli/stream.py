"""`epimine stream`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import epimine
from epimine.cli import options as shared
from epimine.cli.output import chosen_format, readable, write
from epimine.runtime.files import require_other_file
from epimine.runtime.messages import counted

if TYPE_CHECKING:
    import polars as pl

    from epimine.streams.stream_counter import StreamCounter

DEFAULT_TOP = 10
_LEGENDS = {
    "upper": "Each true support is from `lower` to `upper`.",
    "lift": "Lift is the support over the one `expected` if the steps were independent.",
    "shift": "Shift is the sequence's part of the counters' difference, in bits; negative if its share fell.",
}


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
    score: bool = False,
    against: Path | None = None,
    per_group: bool = False,
    both_strands: bool = False,
    approximate: bool = False,
    memory: str | None = None,
    every: str | None = None,
    snapshots: str | None = None,
    checkpoint: Path | None = None,
    append: bool = False,
    load: list[Path] | None = None,
    scheduler: str | None = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.READ_AS_IS,
    output: shared.Output = shared.TO_SCREEN,
) -> None:
    """Count all short sequences of an endless stream, exactly and in one pass.

    Items are taken in the order of their rows. The end of the input, or Ctrl-C, prints the result.

    For example:
      epimine stream genome.fa --tokens dna --max-gap 1 --max-size 6 --score
      epimine stream alarms.csv --by site --max-size 3 --max-gap 5m
      tail -f clicks.txt | epimine stream --tokens lines --max-gap 1 --last 100000 --every 1000
      epimine stream today.csv --max-gap 5m --last 1h --every 10m --against usual.checkpoint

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
    score
        Add each sequence's share of its size, the support that independent steps would give, and the lift over that.
    against
        A checkpoint to compare with. The sequences whose shares have shifted most come first.
    per_group
        Give a row for each group and sequence. --top and --score then go by group.
    both_strands
        With --tokens dna, count each record's reverse complement too.
    approximate
        Keep the heaviest sequences that fit --memory, each with a lower and an upper bound. It needs --max-gap.
    memory
        The limit for the counter's tables, such as 2GB. The default is half of what is free.
    every
        Print the top sequences after each so many items, or each such duration of the stream's time: to standard
        error unless the result is a table on screen.
    snapshots
        Write the results of --every to this file as JSON Lines instead; - is standard output.
    checkpoint
        Keep the counter in this file. A rerun on the same input goes on where the last one stopped.
    append
        The input comes after all that --checkpoint has counted, as a live pipe does. Files that it knows are resumed.
    load
        Give the result of this checkpoint, and read no input. Repeat it to merge several.
    scheduler
        The address of a Dask scheduler, whose workers count pieces of the files. Not with --last, and with --max-gap
        only for the records or files of --tokens.
    """
    inputs = files or ([] if load else ["-"])
    on_screen = chosen_format(output, inputs, has_supports=not per_group) == "table" and output.output is None
    require_other_file(
        output.output, "-o", {"--checkpoint": checkpoint, "--against": against, "--snapshots": snapshots}
    )
    for saved in load or ():
        require_other_file(output.output, "-o", {"--load": saved})
    shared.limit_threads(threads)
    cut = on_screen and top is None and not episode

    def show_top(counter: "StreamCounter") -> None:
        frame = counter.to_frame(DEFAULT_TOP if top is None and not episode else top)
        text = _table(frame, [f"After {counted(counter.items, 'item')}:"], [])
        print(text, file=sys.stdout if on_screen else sys.stderr, flush=True)

    def show(frame: "pl.DataFrame", above: list[str]) -> None:
        import polars as pl

        if snapshots == "-" and output.output is None:  # the last snapshot is the result
            return
        if on_screen:
            below = ["Support counts the ways to pick the items in this order."]
            below += [legend for column, legend in _LEGENDS.items() if column in frame.columns]
            ranks = frame.select(pl.int_range(1, pl.len() + 1).over(_sections(frame))).to_series()
            if cut and (ranks == DEFAULT_TOP).any():
                frame = frame.filter(ranks <= DEFAULT_TOP)
                below.append(
                    f"These are the first {DEFAULT_TOP} of each size. Get more with --top, or all with -o FILE."
                )
            sys.stdout.write(_table(frame, above, below))
        else:
            write(frame, output, above)
        sys.stdout.flush()

    def show_so_far(counter: "StreamCounter") -> None:
        show(counter.to_frame(), [f"Stopped after {counted(counter.items, 'item')}."])

    frame = epimine.stream(
        files or "-",
        max_size=max_size,
        max_gap=max_gap,
        last=last,
        episode=episode,
        top=DEFAULT_TOP if cut and snapshots is None else top,
        score=score,
        against=against,
        per_group=per_group,
        both_strands=both_strands,
        approximate=approximate,
        memory=memory,
        every=every,
        snapshots=snapshots,
        report=show_top if every is not None and snapshots is None else None,
        on_interrupt=show_so_far,
        on_full=show_so_far,
        checkpoint=checkpoint,
        append=append,
        load=load,
        scheduler=scheduler,
        threads=threads,
        **asdict(reading),
    )
    show(frame, [])


def _sections(frame: "pl.DataFrame") -> list[str]:
    return [column for column in ("group", "size") if column in frame.columns]


def _table(frame: "pl.DataFrame", above: list[str], below: list[str]) -> str:
    """Size by size, because the supports of different sizes do not compare."""
    return readable(frame.sort(_sections(frame), maintain_order=True), above, below, rows=frame.height)
