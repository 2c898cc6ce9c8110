"""Continuous batching: requests go in, futures come out, one thread owns the device."""
