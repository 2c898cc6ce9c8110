"""The worker, its leases, and one attempt at one job."""
