"""The HTTP API. It reads and writes the job store and storage, and never loads a model."""
