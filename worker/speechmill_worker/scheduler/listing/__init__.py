"""From folders, prefixes and manifests to the entries of a batch. Loads no model."""
