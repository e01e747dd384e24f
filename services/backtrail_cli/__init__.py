"""The `backtrail` command: the one place that wires services together."""
