"""The measures, and counting given episodes. `counter.Counter` and `log_counter.LogCounter` are the interface."""
