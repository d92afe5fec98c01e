"""The depth-first search for plain serial episodes."""
