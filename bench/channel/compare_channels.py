"""Measures channels beside iceoryx, a Unix socket and, with --gpu, torch.multiprocessing's queue.
Polled figures need two idle cores."""

import argparse
import contextlib
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Iterator, Optional

MIB = 1 << 20
ROUDI_CONFIG = f"""[general]
version = 1
[[segment]]
[[segment.mempool]]
size = 128
count = 1024
[[segment.mempool]]
size = {64 * MIB}
count = 6
"""
# A test, its unit, the bytes of a message, and the messages of a run.
ROWS = [("polled", "ns", 64, 100_000), ("polled", "ns", 64 * MIB, 100_000),
        ("sleeping", "ns", 64, 1000), ("rate", "/s", 64, 200_000)]
WAYS = {"inline": "header only", "give": "allocate, give", "free": "malloc, send, free"}


@contextlib.contextmanager
def iceoryx_daemon() -> Iterator[bool]:
    if not shutil.which("iox-roudi"):
        yield False
        return
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        config.write(ROUDI_CONFIG)
        config.flush()
        with subprocess.Popen(["iox-roudi", "-l", "error", "-c", config.name],
                              stdout=subprocess.DEVNULL) as daemon:
            try:
                time.sleep(2)
                yield daemon.poll() is None
            finally:
                daemon.terminate()


def measure(runs: int, *command: object) -> Optional[float]:
    """The median, or None after saying why there is none."""
    words = [str(word) for word in command]
    try:
        return statistics.median(
            float(subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True,
                                 timeout=60).stdout.split()[-1]) for _ in range(runs))
    except (OSError, subprocess.SubprocessError) as error:
        print(f"no result: {error}", file=sys.stderr)
        return None


def show(name: str, value: Optional[float], unit: str, peer: Optional[float] = None) -> None:
    text = "no result" if value is None else f"{value:12,.{3 if unit == 's' else 0}f} {unit}"
    if value and peer:
        text += f"  {value / peer if unit == '/s' else peer / value:5.2f}x"
    print(f"  {name:24}{text}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench channel", description=__doc__)
    parser.add_argument("--programs", type=pathlib.Path, default="build/release/bin",
                        help="the folder of bench_channel and bench_channel_gpu")
    parser.add_argument("--runs", type=int, default=3, help="each figure is their median")
    parser.add_argument("--gpu", action="store_true", help="measure device blocks instead")
    options = parser.parse_args()
    results = []

    def ours(name: str, unit: str, peer: Optional[float], program: str, *words: object) -> None:
        results.append(measure(options.runs, options.programs / program, *words))
        show(name, results[-1], unit, peer)

    if options.gpu:
        print("4 MiB device blocks")
        peer = measure(1, sys.executable, pathlib.Path(__file__).with_name("torch_queue.py"))
        show("torch's queue", peer, "/s")
        for depth in (16, 64, 256):
            ours(f"depth {depth}", "/s", peer, "bench_channel_gpu", depth)
        return 0 if all(results) else 1

    program = options.programs / "bench_channel"
    with iceoryx_daemon() as running:
        for test, unit, size, count in ROWS:
            print(f"{test}, {size} bytes")
            peer = measure(options.runs, program, "iceoryx", test, size, count) if running else None
            show("iceoryx", peer, unit)
            few = 5 if size > MIB else min(count, 20_000)
            copied = measure(options.runs, program, "socket", test, size, few)
            show("Unix socket", copied, unit, peer)
            for way, name in WAYS.items():
                if size <= 4096 or way != "inline":
                    ours(name, unit, peer, "bench_channel", way, test, size,
                         count // 10 if way == "free" and count > 1000 else count)
    print("filling 1 GiB and reading it in a peer")
    plain = measure(options.runs, program, "plain", "fill", 1024 * MIB, 1)
    show("plain", plain, "s")
    ours("with umfxWillFill", "s", plain, "bench_channel", "announced", "fill", 1024 * MIB, 1)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
