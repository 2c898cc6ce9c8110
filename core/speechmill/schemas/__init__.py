"""What the API is sent and what it answers. The client and webhooks use the same types."""
