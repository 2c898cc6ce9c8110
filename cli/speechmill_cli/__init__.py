"""The commands. The only place that wires the parts together."""
