"""The `umf` command, which is a native program inside the package."""

import os
import pathlib
import signal
import sys


def main() -> None:
    program = pathlib.Path(__file__).parent / "bin" / "umf"
    if not program.exists():
        sys.exit("umf: this package was built without the program. Run scripts/setup in the "
                 "checkout, which installs the libraries that it needs, and then install the "
                 "package again.")
    # Python ignores the signal, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["umf", *sys.argv[1:]])
