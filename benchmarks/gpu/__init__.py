"""Check and time speechmill on a GPU, with no network."""
