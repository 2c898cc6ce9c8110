"""The Whisper family, from tiny to large-v3-turbo."""
