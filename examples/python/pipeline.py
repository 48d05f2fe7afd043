#!/usr/bin/env python3
"""Three stages in three processes. A frame is written once, changed in place and never copied."""

import multiprocessing

import umfx

FRAMES = 100


def camera(channel: str) -> None:
    # The limit is the back-pressure: at most ten frames are on their way.
    pool = umfx.Pool(limit="64 MiB")
    with umfx.Sender(channel) as out:
        for number in range(FRAMES):
            frame = pool.empty((1080, 1920, 3), "uint8", timeout=30)
            frame[:] = number
            out.send({"number": number, "frame": frame})


def invert(source: str, target: str) -> None:
    with umfx.Receiver(source) as messages, umfx.Sender(target) as out:
        for message in messages:
            message["frame"] ^= 255
            out.send(message)


def main() -> None:
    raw, inverted = (f"{stage} {multiprocessing.current_process().pid}"
                     for stage in ("raw", "inverted"))
    multiprocessing.Process(target=camera, args=(raw,)).start()
    multiprocessing.Process(target=invert, args=(raw, inverted)).start()
    with umfx.Receiver(inverted) as messages:
        intact = sum((message["frame"] == 255 - message["number"]).all() for message in messages)
    print(f"{intact} frames arrived intact")


if __name__ == "__main__":
    main()
