"""From many channels at any level to one that a model can read."""
