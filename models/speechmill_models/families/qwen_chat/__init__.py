"""Qwen2-Audio and the Omni models, through one adapter on transformers."""
