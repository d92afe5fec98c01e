"""Parallel episodes under `windows` and `groups`, as frequent sets of types in baskets."""
