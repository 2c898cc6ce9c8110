"""Read one window: choose its model, check the answer, and ask again where that falls short."""
