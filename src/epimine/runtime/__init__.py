"""Plumbing that every stage shares: compiling, threads, progress and files."""
