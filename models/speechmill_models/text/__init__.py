"""Written text on its way to being spoken. Imports no torch."""
