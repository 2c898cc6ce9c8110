"""Cut a transcript into subtitle cues."""
