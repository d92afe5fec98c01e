"""Readers: users' files and tables in, events out."""
