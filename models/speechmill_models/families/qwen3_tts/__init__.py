"""Qwen3-TTS: a talker chooses the first code of each frame, and a predictor the others."""
