"""What a process does for the workers that it starts."""

import contextlib
import os
import pathlib
import re
import sys
import threading
import warnings

from . import _native

_KEEPER_VARIABLE = "UMF_IPC_KEEPER"
_keeper_process = 0


def _become_keeper() -> None:
    """From now on, what this process's workers send outlasts them."""
    global _keeper_process
    if _keeper_process != os.getpid():
        _keeper_process = os.getpid()
        # Under UMF_IPC_SOCKET=0 there are no keepers, and all else works.
        with contextlib.suppress(RuntimeError):
            os.environ[_KEEPER_VARIABLE] = str(_native.start_keeper())


def _is_library_thread(task: pathlib.Path) -> bool:
    try:
        status = dict(line.split(":\t", 1) for line in
                      (task / "status").read_text(errors="replace").splitlines() if ":\t" in line)
    except OSError:
        return True  # It has ended.
    # One that has only just started has no name of its own yet, but already blocks every signal.
    unnamed = status["Name"] == (task.parent.parent / "comm").read_text(errors="replace").rstrip()
    return status["Name"].startswith("umf-") or (unnamed and status["SigBlk"].startswith("fffffff"))


class _OwnThreadsOnly:
    """Matches Python's warning about a fork with threads, if all of them are the library's.

    Those are made to be forked around. The test runs when the warning is given, since libraries
    such as OpenBLAS end their threads only in the fork itself.
    """

    pattern = r"This process.* is multi-threaded, use of fork\(\)"

    def match(self, text: str) -> bool:
        if not re.match(self.pattern, text):
            return False
        try:
            tasks = list(pathlib.Path("/proc/self/task").iterdir())
        except OSError:
            return False
        return all(_is_library_thread(task) for task in tasks
                   if task.name != str(threading.get_native_id()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OwnThreadsOnly)

    def __hash__(self) -> int:
        return hash(self.pattern)


def _before_fork() -> None:
    _become_keeper()
    # Test runners and catch_warnings replace the list, so the entry is added at each fork.
    entry = ("ignore", _OwnThreadsOnly(), DeprecationWarning, None, 0)
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    if sys.version_info >= (3, 12) and filters[:1] != [entry]:
        filters[:] = [entry, *(other for other in filters if other != entry)]


def install() -> None:
    # The variable is about to name this process, so the library can't be left to read it.
    parents = os.environ.get(_KEEPER_VARIABLE, "")
    _native.use_keeper(int(parents) % 2**64 if re.fullmatch("[0-9]{1,20}", parents) else 0)
    _become_keeper()
    os.register_at_fork(before=_before_fork)
