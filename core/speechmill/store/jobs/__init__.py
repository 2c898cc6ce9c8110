"""Jobs as a worker and the dispatcher see them: claims, leases and failures."""
