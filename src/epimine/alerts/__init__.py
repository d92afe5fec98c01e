"""Warnings: learning rules that precede a target event, scoring them, and raising their alerts live."""
