"""The `leeway` command."""

import signal
import sys
from pathlib import Path

from leeway import _native


def main() -> int:
    """Run the command line, and return its exit code."""
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A bare `-m` would import a `leeway.py` from whichever folder a hook is run in.
    script = Path(sys.argv[0]).absolute()
    is_script = script.stem == "leeway" and script.exists()
    launcher = [str(script)] if is_script else [sys.executable, "-I", "-m", "leeway"]
    return _native.main(launcher, sys.argv)


if __name__ == "__main__":
    sys.exit(main())
