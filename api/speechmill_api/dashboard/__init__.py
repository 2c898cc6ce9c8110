"""The dashboard: static files that call the API."""
