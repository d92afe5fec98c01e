"""Searches for the frequent episodes of each kind."""
