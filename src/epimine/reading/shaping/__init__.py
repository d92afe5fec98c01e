"""What becomes of events once their rows are read: durations, debouncing, ends, sessions, periods and positions."""
