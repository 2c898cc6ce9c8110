"""Take card numbers and other long numbers out of a transcript."""
