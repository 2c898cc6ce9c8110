"""Finding words in transcripts, by the same rules on both databases."""
