"""Measures umfx beside the usual ways to pass arrays between Python processes.

The producer writes every byte of each array, and the consumer reads and checks every byte.
"""

import argparse
import importlib.util
import statistics
import time
import timeit
from typing import Any

import numpy as np
import transports
import umfx
from transports import FORK, Transport

KIB, MIB = 1 << 10, 1 << 20
SIZES = [KIB, 64 * KIB, MIB, 4 * MIB, 32 * MIB, 256 * MIB]
KINDS: dict[str, type[Transport]] = {
    "channel": transports.Channel, "umfx in Queue": transports.SharedInQueue,
    "Queue": transports.Queue, "SharedMemory": transports.FreshSharedMemory,
    "ring": transports.Ring, "torch": transports.Torch}
# The least ratio of the channel's rate to a peer's.
GOALS = [("Queue", KIB, 2), ("Queue", 4 * MIB, 20), ("SharedMemory", 4 * MIB, 5),
         ("ring", 4 * MIB, 0.9), ("torch", 4 * MIB, 5)]


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"


def produce(transport: Transport, stop: Any, done: Any) -> None:
    """Fills arrays with 1, 2, 3 and so on, and the last with 0."""
    number = 1
    while not stop.value:
        transport.produce(lambda array: array.fill(number))
        number += 1
    transport.produce(lambda array: array.fill(0))
    done.wait(600)


def rate(kind: type[Transport], size: int, seconds: float) -> float:
    """Messages a second, once every buffer has been used."""
    depth = 32 if size < MIB else 2
    transport = kind(size, depth)
    stop, done = FORK.RawValue("b"), FORK.Event()
    producer = FORK.Process(target=produce, args=(transport, stop, done), daemon=True)
    producer.start()
    received = 0

    def read(array: transports.Array) -> None:
        nonlocal received
        total = int(np.add.reduce(array))
        received = received + 1 if total else 0
        if total != received * array.size:
            raise RuntimeError(f"{kind.__name__} delivered the wrong bytes")

    try:
        for _ in range(2 * depth + 2):
            transport.consume(read)
        first, start = received, time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds or received < first + 4:
            transport.consume(read)
        result = (received - first) / spent
        stop.value = 1
        while received:
            transport.consume(read)
        done.set()
        producer.join()
    finally:
        transport.close()
    return result


def compare_empty(sizes: list[int]) -> None:
    print("\n| ns to make and drop an array | umfx.empty | numpy.empty | ratio (goal: 2 at most) |")
    print("|---|---|---|---|")
    for size in sizes:
        ours, theirs = (min(timeit.repeat(f"empty(({size // 64}, 64), 'uint8')", number=2000,
                                          repeat=25, globals={"empty": module.empty})) / 2000 * 1e9
                        for module in (umfx, np))
        print(f"| {size_text(size)} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench python", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, metavar="KIB",
                        default=[size // KIB for size in SIZES])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seconds", type=float, default=0.5, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts")
    options = parser.parse_args()
    sizes = [size * KIB for size in options.sizes]
    kinds = options.kinds
    if "torch" in kinds and not importlib.util.find_spec("torch"):
        print("PyTorch is not installed, and is left out.\n")
        kinds.remove("torch")

    print("| messages a second |", " | ".join(kinds), "|\n|---" + "|---" * len(kinds) + "|")
    rates = {}
    for size in sizes:
        rounds = [[rate(KINDS[kind], size, options.seconds) for kind in kinds]
                  for _ in range(options.rounds)]
        row = [statistics.median(column) for column in zip(*rounds)]
        rates.update({(kind, size): value for kind, value in zip(kinds, row)})
        print(f"| {size_text(size)} |",
              " | ".join(f"{value:,.{int(value < 100)}f}" for value in row), "|", flush=True)
    print()
    for peer, size, goal in GOALS:
        if (peer, size) in rates and ("channel", size) in rates:
            ratio = rates["channel", size] / rates[peer, size]
            print(f"channel / {peer} at {size_text(size)}: {ratio:.2f}, goal {goal}:",
                  "met" if ratio >= goal else "MISSED")
    compare_empty(sizes)


if __name__ == "__main__":
    main()
