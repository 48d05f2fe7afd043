#!/usr/bin/env python3
"""A pool of workers with one copy of their weights. Whichever needs them first loads them."""

import concurrent.futures
import functools
import multiprocessing
import os
from typing import Any

import numpy as np
import umfx
from numpy.typing import NDArray

Weights = dict[str, NDArray[np.float32]]


def load() -> Weights:
    print(f"process {os.getpid()} loads the weights", flush=True)
    random = np.random.default_rng(0)
    return {"hidden": random.random((256, 8192), np.float32),
            "output": random.random((8192, 10), np.float32)}


@functools.cache
def weights() -> Weights:
    shared: Weights = umfx.named("example weights", create=load)
    return shared


def predict(batch: NDArray[np.float32]) -> Any:
    return (np.maximum(batch @ weights()["hidden"], 0) @ weights()["output"]).argmax(axis=1)


def main() -> None:
    # Each worker gets a view of these, and no copy.
    batches = umfx.empty((8, 32, 256), "float32")
    np.random.default_rng(1).standard_normal(dtype=np.float32, out=batches)
    with concurrent.futures.ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as workers:
        answers = list(workers.map(predict, batches))
    print(f"{len(answers)} answers from one copy of the weights")


if __name__ == "__main__":
    main()
