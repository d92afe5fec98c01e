"""Counting the subsequences of an endless stream (Mielikäinen, Discovery of Serial Episodes from Streams of Events).

Counting: `stream_counter` takes names and gives a `result`. Its `state` keeps the items that still matter, and hands
segments of them to a `tally`, which counts them in a `dense`, `sparse` or `approximate` table of `wide` integers.

Reading: `feeding` passes rows through `screening` to a counter. `checkpoint` adds saving, `resuming` finds what an
earlier run has counted, and `cluster` counts ranges of files on Dask workers.
"""
