#!/usr/bin/env python3
"""Trains GPT-2 on PyTorch's allocator and on libumf_torch.so in turn, and compares the runs."""
import argparse
import json
import pathlib
import statistics
import subprocess
import sys
from typing import Any

EXAMPLE = pathlib.Path(__file__).resolve().parents[2] / "examples" / "torch" / "train_gpt2.py"
# The first steps mostly load kernels.
WARM_UP_STEPS = 3


def train(seed: int, *library: str) -> Any:
    command = [sys.executable, str(EXAMPLE), *library, f"--seed={seed}"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=900)
    if run.returncode != 0:
        sys.exit(f"training failed:\n{run.stderr}")
    return json.loads(run.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libumf_torch.so")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print("\n| GPT-2 training | same losses | ms a step: ours, PyTorch "
          "| MiB reserved: ours, PyTorch | MiB in use on the device: ours, PyTorch |")
    print("|---|---|---|---|---|")
    same, times, savings = [], [], []
    for seed in range(options.seeds):
        theirs, ours = train(seed), train(seed, options.library)
        step = [1e3 * statistics.mean(run["seconds"][WARM_UP_STEPS:]) for run in (ours, theirs)]
        same.append(ours["losses"] == theirs["losses"])
        times.append(step[0] / step[1])
        savings.append(1 - ours["peak_reserved"] / theirs["peak_reserved"])
        print(f"| seed {seed} | {'yes' if same[-1] else 'NO'} | {step[0]:.2f}, {step[1]:.2f} "
              f"| {ours['peak_reserved'] >> 20}, {theirs['peak_reserved'] >> 20} "
              f"| {ours['peak_on_device'] >> 20}, {theirs['peak_on_device'] >> 20} |")
    print(f"\nMedian step time {statistics.median(times):.3f} of PyTorch's (goal: at most 1.01); "
          f"median peak reserved {statistics.median(savings):.1%} lower (goal: 20%).")
    return 0 if all(same) else 1


if __name__ == "__main__":
    sys.exit(main())
