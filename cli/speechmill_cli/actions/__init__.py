"""The work of the commands that run no batch."""
