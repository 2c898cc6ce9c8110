"""The batching engine and the model families that run in it. Knows nothing of jobs."""
