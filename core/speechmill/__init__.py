"""What every part of speechmill shares: settings, schemas, the job store, storage, renderers."""
