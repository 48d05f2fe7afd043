#!/usr/bin/env python3
"""Compares the peak memory of libumf_torch.so with that of PyTorch's expandable segments."""
import argparse
import json
import os
import pathlib
import subprocess
import sys
from typing import Any

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs.py"
ROWS = (("serving on four streams in turn", ["serve", "--streams=4"], 0.5),
        ("serving on one stream", ["serve"], 1.0),
        ("training a convolutional net", ["convnet"], 1.0))


def run(arguments: list[str], settings: dict[str, str]) -> Any:
    done = subprocess.run([sys.executable, str(PROGRAMS), *arguments], capture_output=True,
                          text=True, timeout=900, env={**os.environ, **settings})
    if done.returncode != 0:
        sys.exit(f"{arguments[0]} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libumf_torch.so")
    library = parser.parse_args().library
    print("\n| ours, expandable segments | result | seconds | MiB in use on the device at the end "
          "| peak MiB reserved | ratio | goal |\n|---|---|---|---|---|---|---|")
    for title, arguments, goal in ROWS:
        theirs = run(arguments, {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
        ours = run([*arguments, f"--library={library}"], {})
        ratio = ours["peak_reserved"] / theirs["peak_reserved"]
        print(f"| {title} | {ours['result']:.4f}, {theirs['result']:.4f} "
              f"| {ours['seconds']:.2f}, {theirs['seconds']:.2f} "
              f"| {ours['on_device'] >> 20}, {theirs['on_device'] >> 20} "
              f"| {ours['peak_reserved'] >> 20}, {theirs['peak_reserved'] >> 20} | {ratio:.3f}x "
              f"| {goal}x, {'met' if ratio <= goal else 'NOT met'} |", flush=True)


if __name__ == "__main__":
    main()
