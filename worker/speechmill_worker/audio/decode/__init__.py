"""From a file's bytes to samples on its own clock, with a warning for what cannot be read."""
