"""Alembic migrations for the job store."""
