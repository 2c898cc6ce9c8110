"""Recognisers that are a language model with the audio in its prompt."""
