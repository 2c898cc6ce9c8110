"""Batches, whether of a request, a command or a schedule, and how callers see them."""
