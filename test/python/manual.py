"""The Python of README.md and docs/python.md, with what it takes for granted. Its names are fixed,
so test_manual.py runs it in a network namespace of its own."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

LONG = 30
queue: Any = multiprocessing.Queue()


def load() -> dict[str, Any]:
    return {"embedding": np.arange(1000.0)}


def take_a_frame() -> Any:
    import umfx

    with umfx.Receiver("frames") as frames:
        return frames.receive(LONG)


def send_a_frame_back() -> None:
    import umfx

    frame = take_a_frame()
    with umfx.Sender("frames") as out:
        out.send(frame, LONG)


def check(frame: Any, arrived: Any, weights: Any) -> None:
    frame[-1, -1] = 1, 2, 3
    assert arrived.shape == (1080, 1920, 3) and list(arrived[-1, -1]) == [1, 2, 3]
    assert weights["embedding"][999] == 999 and not weights["embedding"].flags.writeable


def readme(peer: ThreadPoolExecutor) -> None:
    taken = peer.submit(take_a_frame)
    import umfx

    frame = umfx.empty((1080, 1920, 3), "uint8")
    queue.put(frame)
    umfx.Sender("frames").send(frame)
    weights = umfx.named("llama", create=load)

    check(frame, queue.get(timeout=LONG), weights)
    assert list(taken.result(LONG)[-1, -1]) == [1, 2, 3]


def python_page(peer: ThreadPoolExecutor) -> None:
    peer.submit(send_a_frame_back)
    import umfx

    frame = umfx.empty((1080, 1920, 3), "uint8")
    queue.put(frame)

    pool = umfx.Pool(limit="2 GiB")
    batch = pool.empty((64, 3, 224, 224), "f4", timeout=1.0)

    with umfx.Sender("frames") as out:
        out.send(frame)
    with umfx.Receiver("frames") as frames:
        frame = frames.receive(timeout=5)

    weights = umfx.named("llama", create=load)

    check(frame, queue.get(timeout=LONG), weights)
    assert umfx.is_shared(batch) and pool.stats().live_blocks == 1


if __name__ == "__main__":
    with ThreadPoolExecutor(1) as thread:
        readme(thread)
        python_page(thread)
