"""The service's periodic tasks: schedules, listing, webhooks and clearing up."""
