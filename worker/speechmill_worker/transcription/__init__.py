"""From windows of speech to a checked transcript."""
