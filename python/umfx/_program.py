"""The `umf` command, which is a native program inside the package."""

import os
import pathlib
import signal
import sys


def main() -> None:
    program = pathlib.Path(__file__).parent / "bin" / "umf"
    if not program.exists():
        sys.exit("umf: this package was built without the program. Install CLI11, nlohmann/json "
                 "and ncursesw (Debian: libcli11-dev nlohmann-json3-dev libncurses-dev), and then "
                 "the package again.")
    # Python ignores the signal, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["umf", *sys.argv[1:]])
