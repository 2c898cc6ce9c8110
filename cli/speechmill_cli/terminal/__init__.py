"""What a person reads: progress, tables and summaries."""
