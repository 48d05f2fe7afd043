"""Ways to get an array from one process to another.

Each is made in the consumer, before the fork. The producer asks it for an array to fill and then
sends that; the consumer takes one and passes it to a function that reads it. All have at most
`depth` messages waiting.
"""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing import resource_tracker, shared_memory
from typing import Any

import numpy as np
import umfx
from numpy.typing import NDArray

Array = NDArray[np.uint64]
Use = Callable[[Array], object]
FORK = multiprocessing.get_context("fork")


class Transport:
    def __init__(self, size: int, depth: int) -> None:
        self.size = size
        self.words = size // 8
        self.queue: Any = FORK.Queue(depth)

    def produce(self, fill: Use) -> None:
        raise NotImplementedError

    def consume(self, read: Use) -> None:
        read(self.queue.get())

    def close(self) -> None:
        pass


class Channel(Transport):
    def __init__(self, size: int, depth: int) -> None:
        super().__init__(size, depth)
        self.receiver = umfx.Receiver(f"benchmark {os.getpid()}")
        self.sender = umfx.Sender(self.receiver.name, depth=depth)

    def produce(self, fill: Use) -> None:
        array = umfx.empty(self.words, np.uint64)
        fill(array)
        self.sender.send(array)

    def consume(self, read: Use) -> None:
        read(self.receiver.receive())

    def close(self) -> None:
        self.sender.close()
        self.receiver.close()


class Queue(Transport):
    empty: Any = staticmethod(np.empty)

    def produce(self, fill: Use) -> None:
        array = self.empty(self.words, np.uint64)
        fill(array)
        self.queue.put(array)


class SharedInQueue(Queue):
    empty = staticmethod(umfx.empty)


class FreshSharedMemory(Transport):
    def __init__(self, size: int, depth: int) -> None:
        super().__init__(size, depth)
        resource_tracker.ensure_running()

    def produce(self, fill: Use) -> None:
        memory = shared_memory.SharedMemory(create=True, size=self.size)
        fill(np.ndarray(self.words, np.uint64, memory.buf))
        memory.close()
        self.queue.put(memory.name)

    def consume(self, read: Use) -> None:
        memory = shared_memory.SharedMemory(self.queue.get())
        read(np.ndarray(self.words, np.uint64, memory.buf))
        memory.close()
        memory.unlink()


class Ring(Transport):
    """Slots of one size, made in advance and passed in turn by two semaphores.

    It has a slot for each array that the others can have: those waiting, and one at each end.
    """

    def __init__(self, size: int, depth: int) -> None:
        super().__init__(size, depth)
        self.memory = [shared_memory.SharedMemory(create=True, size=size) for _ in range(depth + 2)]
        self.slots: list[Array] = [np.ndarray(self.words, np.uint64, memory.buf)
                                   for memory in self.memory]
        self.free, self.full = FORK.Semaphore(len(self.slots)), FORK.Semaphore(0)
        self.turn = 0

    def _use(self, wait_for: Any, use: Use, signal: Any) -> None:
        wait_for.acquire()
        use(self.slots[self.turn % len(self.slots)])
        self.turn += 1
        signal.release()

    def produce(self, fill: Use) -> None:
        self._use(self.free, fill, self.full)

    def consume(self, read: Use) -> None:
        self._use(self.full, read, self.free)

    def close(self) -> None:
        self.slots.clear()
        for memory in self.memory:
            memory.close()
            memory.unlink()


class Torch(Transport):
    """The tensor is made in shared memory, as DataLoader's are, which spares PyTorch a copy."""

    def __init__(self, size: int, depth: int) -> None:
        import torch.multiprocessing

        super().__init__(size, depth)
        self.torch = torch
        torch.set_num_threads(1)

    def produce(self, fill: Use) -> None:
        tensor = self.torch.empty(0, dtype=self.torch.uint8).set_(
            self.torch.UntypedStorage._new_shared(self.size))
        fill(tensor.numpy().view(np.uint64))
        self.queue.put(tensor)

    def consume(self, read: Use) -> None:
        read(self.queue.get().numpy().view(np.uint64))
