"""What tests and benchmarks both need: audio files, real servers, and random models."""
