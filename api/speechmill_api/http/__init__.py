"""What several routes share in reading a request and in streaming an answer."""
