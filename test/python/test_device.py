"""These run on a GPU, or on the stand-in for its driver. Those with kernels need a GPU."""

import multiprocessing
import pickle
from typing import Any

import numpy as np
import pytest
import umfx
from support import LONG, MIB, assert_same, eventually, finish, join, line_from, start

PLAIN = np.arange(48, dtype="f4").reshape(6, 8)


@pytest.fixture
def pool() -> umfx.Pool:
    try:
        return umfx.Pool(device="cuda:0")
    except (RuntimeError, ValueError) as error:
        pytest.skip(str(error))


@pytest.fixture
def torch(pool: umfx.Pool) -> Any:
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return module


@pytest.fixture
def cupy(pool: umfx.Pool) -> Any:
    return pytest.importorskip("cupy")


def test_device_arrays_have_views_and_copies(pool: umfx.Pool) -> None:
    array = pool.share(PLAIN)
    assert (array.shape, array.dtype, array.device, len(array)) == ((6, 8), "f4", "cuda:0", 6)
    for index in (2, (1, -1), np.s_[::-2, 1::3], np.s_[..., None, 4], np.s_[6:]):
        assert_same(array[index].to_numpy(), np.asarray(PLAIN[index]))
    assert_same(pickle.loads(pickle.dumps(array.T)).to_numpy(), PLAIN.T)
    assert_same(umfx.Pool().share(array), PLAIN)
    assert_same(pool.zeros((3, 2), "c8", "F").to_numpy(), np.zeros((3, 2), "c8"))
    assert pool.share(array) is umfx.share(array) is array
    for bad in (6, [1, 2], True):
        with pytest.raises(IndexError):
            array[bad]
    del array
    assert pool.stats().live_blocks == 0


def test_device_arrays_describe_themselves(pool: umfx.Pool) -> None:
    array = pool.share(PLAIN)
    whole, part = array.__cuda_array_interface__, array[1:, ::2].__cuda_array_interface__
    assert whole["strides"] is None and whole["stream"] not in (0, None)
    assert (part["data"][0] - whole["data"][0], part["strides"]) == (32, (32, 8))
    capsule = array.__dlpack__(stream=1)
    del array
    assert "dltensor" in repr(capsule) and pool.stats().live_blocks == 1
    del capsule
    assert pool.stats().live_blocks == 0
    with pytest.raises(BufferError):
        pool.empty(3, ">f4").__dlpack__()


def test_a_device_pool_keeps_its_limit(pool: umfx.Pool) -> None:
    limited = umfx.Pool("8 MiB", device="cuda")
    array = limited.empty(8 * MIB, "u1")
    for timeout in (0, 0.05):
        with pytest.raises(MemoryError):
            limited.empty(4 * MIB, "u1", timeout=timeout)
    del array
    limited.empty(4 * MIB, "u1")


def answer(array: umfx.DeviceArray, pool: umfx.Pool, queue: Any) -> None:
    queue.put(pool.share(2 * array.to_numpy()))


def test_device_arrays_pass_through_multiprocessing(pool: umfx.Pool) -> None:
    context = multiprocessing.get_context("spawn")
    queue = context.Queue()
    worker = context.Process(target=answer, args=(pool.share(PLAIN).T[1:], pool, queue))
    worker.start()
    join(worker)
    assert_same(queue.get(timeout=LONG).to_numpy(), 2 * PLAIN.T[1:])
    eventually(lambda: pool.stats().held_blocks == 0)


@pytest.mark.parametrize("latest", [False, True])
def test_device_arrays_pass_through_channels(pool: umfx.Pool, name: str, latest: bool) -> None:
    receiver = start("""
        with umfx.Receiver(sys.argv[1]) as values:
            print("open")
            for value in values:
                print(value["x"].device, value["x"].to_numpy().sum(), value["label"].sum())
        """, name)
    line_from(receiver)
    with umfx.Sender(name, latest=latest) as sender:
        sender.send({"x": pool.share(PLAIN)[1], "label": np.arange(3)}, LONG)
    assert finish(receiver) == "cuda:0 92.0 3"
    eventually(lambda: pool.stats().held_blocks == 0)


def test_device_arrays_have_names(pool: umfx.Pool, name: str) -> None:
    state = {f"layer {number}": pool.share(PLAIN + number) for number in range(100)}
    kept = umfx.named(name, lambda: {"steps": np.arange(3), **state})
    assert_same(kept["layer 1"].to_numpy(), PLAIN + 1)
    assert finish(start("""
        state = umfx.named(sys.argv[1], timeout=30)
        print(state["layer 99"][0, 1].to_numpy(), state["steps"])""", name)) == "100.0 [0 1 2]"


def test_torch_uses_the_memory_in_stream_order(pool: umfx.Pool, torch: Any, name: str) -> None:
    array = pool.zeros((1000, 1000), "f4")
    receiver = start("print(umfx.Receiver(sys.argv[1]).receive(60).to_numpy().sum())", name)
    with umfx.Sender(name) as sender, torch.cuda.stream(torch.cuda.Stream()):
        eventually(lambda: sender.stats()["receivers"])
        tensor = torch.from_dlpack(array[:, ::2])
        tensor += 1
        torch.cuda._sleep(2 * 10**9)
        tensor += 1
        sender.send(array, LONG)
    assert float(finish(receiver)) == 1_000_000
    assert torch.as_tensor(array, device="cuda").data_ptr() == tensor.data_ptr()
    assert_same(umfx.share(torch.arange(6, device="cuda")[::2]).to_numpy(), np.arange(0, 6, 2))


def test_memory_is_not_reused_while_another_stream_works_on_it(pool: umfx.Pool, torch: Any) -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(pool.empty(MIB, "u1")).fill_(1)
        address = tensor.data_ptr()
        torch.cuda._sleep(10**9)
        tensor.fill_(2)
        del tensor
    array = pool.zeros(MIB, "u1")
    assert array.__cuda_array_interface__["data"][0] == address and not array.to_numpy().any()


def test_cupy_uses_the_memory(pool: umfx.Pool, cupy: Any) -> None:
    array = pool.share(PLAIN)
    cupy.from_dlpack(array)[0] = -1
    cupy.asarray(array.T)[0] = -2
    assert array.to_numpy()[:2, :2].tolist() == [[-2, -1], [-2, 9]]


def test_cupy_allocates_from_a_pool(cupy: Any, name: str) -> None:
    pool = umfx.Pool("64 MiB", device="cuda:0")
    umfx.use_for_cupy(pool)
    try:
        with (umfx.Receiver(name) as receiver, umfx.Sender(name) as sender,
              cupy.cuda.Stream(non_blocking=True)):
            array = cupy.zeros(MIB)
            assert pool.stats().live_blocks == 1
            sender.send(array[1::2], LONG)
            cupy.from_dlpack(receiver.receive(LONG))[:] = 1
            assert array.sum() == MIB // 2
            with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
                cupy.empty(65 * MIB, "u1")
    finally:
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
