"""Kokoro: a StyleTTS 2 model with many voices, in ONNX Runtime. Imports no torch."""
