"""The command line. Commands import their function when they run, so that `--help` stays quick."""
