"""Counting many composite episodes at once on a dense log, by their chains.

A *chain* of an episode is the serial episode that is left by taking one part of each `{}`. Those parts share no type,
so a window holds the episode exactly if it holds every chain, and the episode ends where its last chain does. Thousands
of composites have only hundreds of chains between them. Each chain gets a bit for every window, and a composite is
counted from the intersection.
"""
