"""What Piper and Kokoro share: espeak makes their phonemes, and ONNX Runtime their sound."""
