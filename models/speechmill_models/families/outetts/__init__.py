"""OuteTTS 0.2: a Qwen2 language model that writes each word with WavTokenizer's codes for it."""
