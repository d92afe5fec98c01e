"""Plain serial episodes, depth first."""
