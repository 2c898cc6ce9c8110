"""The commands. The only place that wires the parts together."""

import os

if os.name == "nt":  # before anything that Windows lacks is imported
    raise SystemExit("speechmill runs on Linux and macOS. On Windows, install it under WSL 2.")
