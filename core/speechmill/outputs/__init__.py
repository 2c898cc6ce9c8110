"""The files that a run writes for its user, and the rules for replacing them."""
