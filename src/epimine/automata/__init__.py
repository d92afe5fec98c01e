"""One-pass machines: episodes matched one event at a time, in memory bounded by the window."""
