"""CAM++, which turns a few seconds of speech into an embedding of its voice."""
