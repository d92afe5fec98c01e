"""Following a live log: one loop from a pipe or a rotated file to a consumer, such as the rules of `watch`."""
