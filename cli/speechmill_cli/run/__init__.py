"""The work of `transcribe` and `synthesize`: one batch, worked off here or by a server."""
