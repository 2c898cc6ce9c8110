"""Say who is speaking: by the channels, or by the voices."""
