"""What the tests share. Workers import it too, under every start method."""

import itertools
import os
import pathlib
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

LONG = 30
MIB = 1 << 20
_numbers = itertools.count()

DTYPES = [
    "?", "i1", "u8", "f2", "c16", "g", ">f8", ">i2", "S5", ">U3", "V7", "M8[ns]", ">m8[25s]",
    [("a", "u1"), ("b", ">f4", (2, 3)), ("c", [("d", "M8[D]"), ("e", "S2")])],
    np.dtype([("a", "u1"), ("b", "f8")], align=True),
    {"names": ["y", "x"], "formats": ["u4", "u2"], "offsets": [4, 0], "itemsize": 12,
     "titles": ["Why", None]},
]

VIEWS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "whole": lambda array: array,
    "strided": lambda array: array[1::2, ::3],
    "reversed": lambda array: array[::-1, ::-2],
    "transposed": lambda array: array.T,
    "0-d": lambda array: array[5, 7, ...],
    "empty": lambda array: array[6:, 2:5],
    "broadcast": lambda array: np.broadcast_to(array[2], (3, 4, 8)),
    "windows": lambda array: np.lib.stride_tricks.sliding_window_view(array, 3, 1),
    "unaligned": lambda array: array.reshape(-1).view("u1")[3:83].view("u8"),
    "through a buffer": lambda array: np.frombuffer(memoryview(array), "u2"),
}


def new_name() -> str:
    return f"test {os.getpid()} {next(_numbers)} ../é"


def scramble(array: NDArray[Any]) -> NDArray[Any]:
    raw = array if array.dtype.kind == "f" else array.view("u1")
    raw[:] = np.random.default_rng(1).integers(0, 2, raw.size)
    return array


def assert_same(got: NDArray[Any], wanted: NDArray[Any]) -> None:
    assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape)
    assert np.array_equal(got, wanted)


def eventually(condition: Callable[[], object]) -> None:
    end = time.monotonic() + LONG
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def shared_objects() -> set[str]:
    """The inodes of all anonymous shared memory that this process has mapped."""
    lines = pathlib.Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "/memfd:" in line}


def inode_of(array: NDArray[Any]) -> str:
    for line in pathlib.Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        if low <= array.ctypes.data < high:
            return line.split()[4]
    raise AssertionError("the array is not mapped")


def start(code: str, *arguments: str, **environment: str) -> "subprocess.Popen[str]":
    """Runs a program that has nothing to do with this one."""
    unrelated = {key: value for key, value in os.environ.items() if key != "UMF_IPC_KEEPER"}
    program = ("import signal; signal.alarm(90)\n"
               "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
               "import os, sys, time, numpy as np, umfx\n" + textwrap.dedent(code))
    return subprocess.Popen([sys.executable, "-u", "-c", program, *arguments], text=True, cwd="/",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            env=unrelated | environment)


def line_from(process: "subprocess.Popen[str]") -> str:
    assert process.stdout and process.stderr
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.strip()


def finish(process: "subprocess.Popen[str]") -> str:
    output, errors = process.communicate(timeout=2 * LONG)
    assert (process.returncode, errors) == (0, "")
    return output.strip()


def kill(process: "subprocess.Popen[str]") -> None:
    process.kill()
    process.communicate(timeout=LONG)


def join(worker: Any) -> None:
    worker.join(LONG)
    assert worker.exitcode == 0
