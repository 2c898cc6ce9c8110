"""A job's recording, in a form that a browser can play and seek on the transcript's clock."""
