"""Keys, the sessions of browsers, and the audit log."""
