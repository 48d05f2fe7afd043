import asyncio
import collections
import concurrent.futures
import json
import pickle
import select
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import umfx
from support import (DTYPES, LONG, MIB, VIEWS, assert_same, eventually, finish, join, kill,
                     line_from, scramble, start)
from umfx import _channel, _native

Ends = tuple[umfx.Sender, umfx.Receiver]


@pytest.fixture
def ends(name: str) -> Iterator[Ends]:
    with umfx.Receiver(name) as receiver, umfx.Sender(name) as sender:
        yield sender, receiver


def passed(ends: Ends, value: Any) -> Any:
    ends[0].send(value, LONG)
    return ends[1].receive(LONG)


@pytest.mark.parametrize("kind", VIEWS)
def test_a_view_arrives_as_the_same_view(ends: Ends, kind: str) -> None:
    plain = np.arange(48).reshape(6, 8)
    array = umfx.share(plain)
    view = VIEWS[kind](array)
    received = [passed(ends, view), passed(ends, [view])[0]]
    array += 1000
    for got in received:
        assert_same(got, view)
        assert (got.strides, got.flags.writeable) == (view.strides, view.flags.writeable)
    assert_same(passed(ends, VIEWS[kind](plain)), VIEWS[kind](plain))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_dtype_arrives_unchanged(ends: Ends, dtype: Any) -> None:
    for array in (scramble(umfx.empty(5, dtype)), scramble(np.empty(5, dtype))):
        assert_same(passed(ends, array), array)
    scalar = passed(ends, array[1])
    assert isinstance(scalar, array.dtype.type) and scalar == array[1]


@pytest.mark.parametrize("value", [
    None, True, -2**80, 0.1, float("inf"), 1j, "é\0\ud800", b"", b"\0" * 64, b"x" * MIB, "y" * MIB,
    ["array", 0], ([], (), {}), {1: 2, (3, None): {b"k": [np.float32(4)]}}, list(range(5000)),
], ids=lambda value: ascii(value)[:20])
def test_values_arrive_unchanged(ends: Ends, value: Any) -> None:
    assert repr(passed(ends, value)) == repr(value)


def test_containers_share_what_is_shared_and_copy_the_rest(ends: Ends) -> None:
    image, mask, plain = umfx.zeros((4, 4)), umfx.Pool().zeros(4, "?"), np.arange(3)
    got = passed(ends, collections.OrderedDict(image=image, rest=(mask, plain, image[1]), id=7))
    image[:], mask[:], plain[:] = 1, True, 0
    assert got["image"].all() and got["rest"][0].all() and got["rest"][2].all() and got["id"] == 7
    assert_same(got["rest"][1], np.arange(3))


def test_more_arrays_than_the_depth_arrive(ends: Ends) -> None:
    got = passed(ends, [umfx.share([number]) for number in range(1000)])
    assert [array[0] for array in got] == list(range(1000))


def test_what_would_need_pickle_is_refused(ends: Ends) -> None:
    for value in (object(), {1}, [print], np.array([None]), np.ma.array([1])):
        with pytest.raises(TypeError):
            ends[0].send(value)
    endless: list[Any] = []
    endless.append(endless)
    with pytest.raises(ValueError, match="itself"):
        ends[0].send(endless)


@pytest.mark.parametrize("description", [
    ["array", 0, 0, [8], [8], "O", True], ["array", 0, 0, [9], [8], "<f8", True],
    ["array", 0, 8, [3], [-8], "<f8", True], ["array", 0, -8, [1], [8], "<f8", True],
    ["array", 0, 0, [3], [2**62], "<f8", True], ["array", 0, 0, [2**70], [0], "<f8", True],
    ["array", 0, 0, [1], [8], "(9,)f8", True], ["array", 1, 0, [1], [8], "<f8", True],
    ["array", 0, 0, [2], [], "<f8", True], ["array", 0, "x", 1, 1, 1, 1], ["bytes", 0, 60, 5],
    ["scalar", "O", "00" * 8], ["custom", "os.system", "true"], ["dict", ["list"], 1], [], ["far"],
    ["tail", 0, 0, 1, None], b"[" * 4000, pickle.dumps(print),
], ids=lambda value: ascii(value)[:40])
def test_a_bad_description_raises_and_harms_nothing(ends: Ends, description: Any) -> None:
    text = description if isinstance(description, bytes) else json.dumps(description).encode()
    ends[0]._open().send(_native.default_heap().allocate(64), _channel._ONLY_PART + text, False, 1)
    with pytest.raises(ValueError, match="can't be read"):
        ends[1].receive(LONG)
    assert passed(ends, 1) == 1


def test_a_message_of_a_c_program_arrives_as_bytes(ends: Ends) -> None:
    ends[0]._open().send(umfx.share(b"frame").base, b"its own header", False, 1)
    assert ends[1].receive(LONG).tobytes() == b"frame"


def test_waits_time_out(name: str) -> None:
    with umfx.Sender(name, depth=3) as sender:
        with pytest.raises(TimeoutError, match="no receiver"):
            sender.send(1, timeout=0.01)
        with umfx.Receiver(name) as receiver:
            with pytest.raises(TimeoutError):
                receiver.receive(timeout=0.01)
            sender.send(1)
            with pytest.raises(TimeoutError, match="room"):
                sender.send([umfx.zeros(1) for _ in range(3)], timeout=0)
            assert receiver.receive(0) == 1
            sender.send(2)
            assert receiver.receive(0) == 2
            sender.close()
            with pytest.raises(EOFError):
                receiver.receive(LONG)
    with pytest.raises(ValueError, match="closed"):
        sender.send(1)


def test_latest_drops_whole_values(name: str) -> None:
    with umfx.Receiver(name) as receiver, umfx.Sender(name, latest=True) as sender:
        for number in range(5):
            sender.send((umfx.share([number]), umfx.share([-number])))
        assert np.concatenate(receiver.receive(LONG)).tolist() == [4, -4]
        assert sender.stats()["dropped"] == 4


@pytest.mark.parametrize("to_all", [False, True])
def test_values_stay_whole_among_threads_and_receivers(name: str, to_all: bool) -> None:
    def take(receiver: umfx.Receiver) -> list[list[int]]:
        return [np.concatenate(value).tolist() for value in receiver]

    receivers = [umfx.Receiver(name), umfx.Receiver(name)]
    with concurrent.futures.ThreadPoolExecutor(7) as threads:
        with umfx.Sender(name, to_all=to_all, depth=4) as sender:
            taken = threads.map(take, receivers * 2)
            list(threads.map(lambda n: sender.send([umfx.share([n]) for _ in range(3)], LONG),
                             range(200)))
        got = sorted(value for values in taken for value in values)
    assert got == sorted([[number] * 3 for number in range(200)] * (2 if to_all else 1))


def test_read_only_arrays_stay_so(name: str) -> None:
    got = passed((umfx.Sender(name), umfx.Receiver(name, read_only=True)), umfx.zeros(3))
    with pytest.raises(ValueError):
        got.flags.writeable = True


def produce(sender: umfx.Sender, pool: umfx.Pool) -> None:
    with sender:
        for number in range(40):
            frame = pool.empty(MIB, "u1", timeout=LONG)
            frame[:] = number
            sender.send(frame, LONG)


def test_a_worker_sends_within_a_limit(context: Any, ends: Ends) -> None:
    worker = context.Process(target=produce, args=(ends[0], umfx.Pool(limit="4 MiB")))
    worker.start()
    for number in range(40):
        assert (ends[1].receive(LONG) == number).all()
    join(worker)


def test_what_a_killed_sender_sent_arrives(name: str) -> None:
    with umfx.Receiver(name) as receiver:
        sender = start("""
            out = umfx.Sender(sys.argv[1])
            for number in range(3):
                out.send([umfx.Pool().share([number]), umfx.share([number])])
            print("sent")
            input()""", name)
        line_from(sender)
        kill(sender)
        assert [np.concatenate(value).tolist() for value in receiver] == [[0, 0], [1, 1], [2, 2]]


def test_a_killed_receiver_gives_its_arrays_back(name: str) -> None:
    pool = umfx.Pool()
    receiver = start("r = umfx.Receiver(sys.argv[1]); kept = r.receive(); print(1); input()", name)
    with umfx.Sender(name) as sender:
        for _ in range(3):
            sender.send(pool.zeros(MIB), LONG)
        line_from(receiver)
        assert pool.stats().held_blocks == 3
        kill(receiver)
        eventually(lambda: pool.stats().held_blocks == 0)
        assert sender.stats()["lost"] == 2


def test_asyncio_receives_beside_other_tasks(ends: Ends) -> None:
    sender, receiver = ends

    async def take() -> list[int]:
        return [int(value[0]) async for value in receiver]

    async def main() -> list[int]:
        with pytest.raises(TimeoutError):
            await receiver.receive_async(0.01)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(take(), 0.01)
        takers = asyncio.gather(take(), take())
        for number in range(20):
            sender.send(np.array([number]))
            await asyncio.sleep(0.001)
        sender.close()
        return sorted(sum(await asyncio.wait_for(takers, LONG), []))

    assert asyncio.run(main()) == list(range(20))


def test_select_sees_a_message(ends: Ends) -> None:
    ends[1].fileno()
    with pytest.raises(TimeoutError):
        ends[1].receive(0)
    ends[0].send(1)
    assert select.select([ends[1]], [], [], LONG)[0] and ends[1].receive(0) == 1


def test_closing_ends_another_threads_wait(ends: Ends) -> None:
    threading.Timer(0.1, ends[1].close).start()
    with pytest.raises(ValueError, match="closed"):
        ends[1].receive(LONG)


def test_every_wait_ends_on_ctrl_c(name: str) -> None:
    program = start("""
        pool = umfx.Pool("2 MiB")
        all_of_it = pool.empty(2 << 20, "u1")
        for wait in (lambda: umfx.Receiver(sys.argv[1]).receive(),
                     lambda: umfx.Sender(sys.argv[1]).send(1), lambda: umfx.named(sys.argv[1]),
                     lambda: pool.empty(1, timeout=None)):
            try:
                print("waiting")
                wait()
            except KeyboardInterrupt:
                print("interrupted")""", name)
    for _ in range(4):
        assert line_from(program) == "waiting"
        time.sleep(0.1)
        program.send_signal(signal.SIGINT)
        assert line_from(program) == "interrupted"
    finish(program)


def test_a_program_exits_quietly_while_daemon_threads_wait(name: str) -> None:
    finish(start("""
        import threading
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        receiver, sys.modules["umfx"].slow = umfx.Receiver(sys.argv[1]), Slow()
        threading.Thread(target=receiver.receive, daemon=True).start()
        threading.Thread(target=umfx.named, args=sys.argv[1:], daemon=True).start()
        time.sleep(0.1)""", name))
