"""Does the jobs: lists sources, decodes audio, drives the engine, and keeps leases."""
