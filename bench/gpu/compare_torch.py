#!/usr/bin/env python3
"""Runs PyTorch models on umfx.torch, on PyTorch's default allocator and on its expandable segments,
and prints the table of docs/pytorch.md."""
import argparse
import json
import os
import pathlib
import statistics
import subprocess
import sys
from typing import Any

MODELS = pathlib.Path(__file__).resolve().parent / "torch_models.py"
ALLOCATORS = ((("-m", "umfx.torch"), ""), ((), ""), ((), "expandable_segments:True"))
# With the most that our peak may be of that of expandable segments.
ROWS = (("training", "GPT-2 training, varying lengths", 1.0),
        ("generation", "GPT-2 generation", 1.0),
        ("convnet", "a convolutional net, varying sizes", 1.0),
        ("serving", "GPT-2 serving on four streams", 0.5))

Worker = subprocess.Popen[str]


def start(model: str) -> list[Worker]:
    return [subprocess.Popen([sys.executable, *options, str(MODELS), model], text=True,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             env={**os.environ, "PYTORCH_CUDA_ALLOC_CONF": settings})
            for options, settings in ALLOCATORS]


def run_pass(workers: list[Worker]) -> list[Any]:
    """The workers run at the same time."""
    for worker in workers:
        print(file=worker.stdin, flush=True)
    lines = [worker.stdout.readline() if worker.stdout else "" for worker in workers]
    if not all(lines):
        sys.exit("a model has failed")
    return [json.loads(line) for line in lines]


def stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.communicate(timeout=60)


def verdict(ratio: float, goal: float) -> str:
    return f"{ratio:.3f}x" + ("" if ratio <= goal else f" (goal {goal}x NOT met)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    waiting = [start(model) for model, _, _ in ROWS]
    searchers = start("largest_batch")
    batches = [answer["result"] for answer in run_pass(searchers)]
    stop(searchers)
    print("\n| model | peak MiB in tensors | reserved: ours | default | expandable "
          "| ours / expandable | ms a pass: ours, default, expandable | ours / default |\n"
          + "|---" * 8 + "|")
    shares = []
    for workers, (_, title, goal) in zip(waiting, ROWS):
        # The first pass loads kernels. In the later ones the allocators take turns.
        run_pass(workers)
        passes = [[run_pass([worker])[0] for worker in workers] for _ in range(rounds)]
        stop(workers)
        ours, default, expandable = (last["reserved"] for last in passes[-1])
        times = [statistics.median(one["seconds"] for one in column) for column in zip(*passes)]
        shares.append(ours / default)
        print(f"| {title} | {passes[-1][0]['allocated'] >> 20} | {ours >> 20} | {default >> 20} "
              f"| {expandable >> 20} | {verdict(ours / expandable, goal)} "
              f"| {', '.join(f'{1e3 * time:.1f}' for time in times)} "
              f"| {verdict(times[0] / times[1], 1.01)} |", flush=True)
    print("\nOur peak over the default's, geometric mean: "
          f"{verdict(statistics.geometric_mean(shares), 0.7)}.\n"
          "Largest training batch under a cap of 12 GiB: "
          "ours {}, default {}, expandable {}.".format(*batches))


if __name__ == "__main__":
    main()
