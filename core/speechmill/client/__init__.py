"""The Python client. Programs import its names from `speechmill`."""
