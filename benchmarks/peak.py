"""Run a command, and write its peak resident bytes to a file: peak.py FILE COMMAND...

Linux starts a child's peak from its parent's, so this small process stands between the two.
"""

import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    status = subprocess.call(sys.argv[2:])
    Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024))
    sys.exit(status)
