"""Qwen3-ASR and its forced aligner, on our own kernels."""
