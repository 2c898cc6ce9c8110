"""Keys, sessions, and what a request may name."""
