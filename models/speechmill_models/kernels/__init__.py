"""The arithmetic under every model family, in a portable and a tuned CPU form."""
