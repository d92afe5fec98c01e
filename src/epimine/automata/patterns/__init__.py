"""Matching patterns in one pass. `counting.patterns` does the same on a log in memory."""
