"""Counting the subsequences of an endless stream (Mielikäinen, Discovery of Serial Episodes from Streams of Events).

`counter` takes names and gives tables. `ledger` keeps the items that still matter and hands runs of them to
`tally`, which counts them in a `dense`, `sparse` or `heaviest` table of `wide` integers.
"""
