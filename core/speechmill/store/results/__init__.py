"""Stored results, the ledger of outputs, and the trash."""
