"""One file for each command, with its flags. What is slow to import is imported inside it."""
