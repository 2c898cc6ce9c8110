"""The transcript, the options that made it, and how far it can be trusted."""
