"""A model's files: where they come from, its weights and its tokenizer."""
