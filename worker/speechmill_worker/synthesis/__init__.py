"""From a text to its speech."""
