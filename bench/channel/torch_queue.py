"""Prints how many 4 MiB device tensors a second go through torch.multiprocessing's queue, when one
kernel writes each and another reads it."""

import time
from typing import Any

import torch
import torch.multiprocessing as mp

WARM_UP, MESSAGES = 300, 3000


def send(queue: Any, done: Any) -> None:
    for number in range(WARM_UP + MESSAGES):
        queue.put(torch.full((1 << 20,), number, dtype=torch.int32, device="cuda"))
    done.wait()


def main() -> None:
    context = mp.get_context("spawn")
    queue, done = context.Queue(64), context.Event()
    sender = context.Process(target=send, args=(queue, done))
    sender.start()
    start = 0.0
    for number in range(WARM_UP + MESSAGES):
        if number == WARM_UP:
            torch.cuda.synchronize()
            start = time.perf_counter()
        least = queue.get().min()
    assert least.item() == WARM_UP + MESSAGES - 1
    print(MESSAGES / (time.perf_counter() - start))
    done.set()
    sender.join()


if __name__ == "__main__":
    main()
