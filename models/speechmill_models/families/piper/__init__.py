"""Piper's voices: VITS models that run in ONNX Runtime. Imports no torch."""
