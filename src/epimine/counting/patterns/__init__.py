"""Matching patterns on a log in memory. `automata.patterns` does the same in one pass."""
