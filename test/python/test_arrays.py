import copy
import gc
import io
import pathlib
import pickle
import threading
from typing import Any

import numpy as np
import pytest
import umfx
from support import DTYPES, LONG, MIB, assert_same, eventually, inode_of, shared_objects


@pytest.mark.parametrize("dtype", [*DTYPES, None, float, "S", "U", "(2,3)f4", [], "V0"], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_arrays_are_made_as_numpy_makes_them(dtype: Any, order: Any) -> None:
    for shape in (5, (), (2, 3), [4, 0], np.int8(3), np.array([1, 2])):
        array = umfx.zeros(shape, dtype, order)
        wanted = np.zeros(shape, dtype, order)
        assert_same(array, wanted)
        assert array.flags.writeable and umfx.is_shared(array)
        assert array.strides == wanted.strides or not array.nbytes


def test_arrays_are_aligned_and_zeros_are_zero_in_used_memory() -> None:
    for size in (1, 65, 300, 1000, 5000, 70_000, 3 * MIB + 1):
        used = [umfx.empty(size, "u1") for _ in range(4)]
        for array in used:
            assert array.ctypes.data % 64 == 0
            array[:] = 255
        del used, array
        fresh = [umfx.zeros(shape=size, dtype="u1") for _ in range(4)]
        assert not any(array.any() or array.ctypes.data % 64 for array in fresh)


@pytest.mark.parametrize("dtype", [object, [("a", "i4"), ("b", "O", 2)], "T"], ids=str)
def test_objects_are_refused_with_the_reason(dtype: Any) -> None:
    for make in (lambda: umfx.empty(3, dtype), lambda: umfx.share(np.empty(3, dtype))):
        with pytest.raises(TypeError, match="point to objects"):
            make()


@pytest.mark.parametrize("shape, error", [
    (-1, ValueError), ((2**40, 2**40), ValueError), (2**70, ValueError), ((1,) * 100, ValueError),
    (1.5, TypeError), ("3", TypeError), (None, TypeError), (2**55, MemoryError)])
def test_bad_shapes_raise_what_numpy_raises(shape: Any, error: type[Exception]) -> None:
    with pytest.raises(error):
        umfx.empty(shape)


def test_share_copies_only_what_is_not_shared() -> None:
    plain = np.arange(12.0).reshape(3, 4).T
    shared = umfx.share(plain)
    assert_same(shared, plain)
    assert shared.flags.f_contiguous and not umfx.is_shared(plain)
    assert umfx.share(shared) is shared
    assert not np.shares_memory(umfx.Pool().share(shared), shared)
    assert not umfx.is_shared(shared + 1) and not umfx.is_shared(shared.copy())
    assert_same(umfx.share([1, 2]), np.array([1, 2]))
    with pytest.raises(TypeError, match="mask"):
        umfx.share(np.ma.array([1, 2], mask=[0, 1]))


def test_what_is_saved_is_a_real_copy() -> None:
    array = umfx.share(np.arange(1000))
    file = io.BytesIO()
    np.save(file, array)
    pickled = [pickle.dumps(array, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    cloned = copy.deepcopy(array)
    array[:] = 0
    for saved in (cloned, np.load(io.BytesIO(file.getvalue())), *map(pickle.loads, pickled)):
        assert_same(saved, np.arange(1000))


def test_memory_lasts_as_long_as_a_view() -> None:
    pool = umfx.Pool()
    view = pool.zeros(MIB, "u1")[5:10]
    assert pool.stats().live_blocks == 1
    inode = inode_of(view)
    del pool
    gc.collect()
    view[:] = 1
    assert view.sum() == 5
    del view
    eventually(lambda: inode not in shared_objects())


def test_a_limit_refuses_and_recovers() -> None:
    pool = umfx.Pool(limit="8 MiB")
    arrays = [pool.empty(4 * MIB, "u1") for _ in range(2)]
    for timeout in (0, 0.05):
        with pytest.raises(MemoryError, match="4194304 bytes"):
            pool.zeros(4 * MIB, "u1", timeout=timeout)
    with pytest.raises(MemoryError):
        pool.empty(9 * MIB, "u1", timeout=None)
    assert "8 MiB live in 2 blocks" in repr(pool) and "limit 8 MiB" in repr(pool)
    threading.Timer(0.1, arrays.clear).start()
    assert pool.empty(8 * MIB, "u1", timeout=LONG).size == 8 * MIB
    pool.trim()
    assert pool.stats() == (0, 0, 0, 0, 0, 0, 8 * MIB, 8 * MIB)


def test_a_small_limit_can_be_used() -> None:
    assert umfx.Pool("256 KiB").zeros(1000).size == 1000


@pytest.mark.parametrize("options", [
    {"limit": "2 gallons"}, {"limit": -1}, {"limit": "1\0G"}, {"device": "tpu"}, {"numa": -1},
    {"interleave": True}, {"numa": 0, "file": "x"}, {"file": "a\0b"}], ids=str)
def test_bad_settings_are_refused(options: dict[str, Any]) -> None:
    with pytest.raises(ValueError):
        umfx.Pool(**options)


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_bad_timeouts_are_refused(timeout: float) -> None:
    with pytest.raises(ValueError, match="timeout"):
        umfx.Pool().empty(1, timeout=timeout)


def test_a_file_backs_arrays(tmp_path: pathlib.Path) -> None:
    array = umfx.Pool(file=tmp_path / "arrays").share(b"needle" * 1000)
    assert array.tobytes() in (tmp_path / "arrays").read_bytes()
    with pytest.raises(FileNotFoundError):
        umfx.Pool(file=tmp_path / "missing" / "arrays")


def test_numa_places_arrays() -> None:
    if not pathlib.Path("/proc/self/numa_maps").exists():
        pytest.skip("the kernel has no NUMA support")
    array = umfx.Pool(numa=0).share(np.ones(MIB))
    assert array.all() and " bind:0 " in pathlib.Path("/proc/self/numa_maps").read_text()


def test_pyarrow_uses_the_memory() -> None:
    pyarrow = pytest.importorskip("pyarrow")
    column = pyarrow.array(umfx.share(np.arange(100)))
    assert column[99].as_py() == 99 and umfx.is_shared(column.to_numpy())


def test_torch_uses_the_memory() -> None:
    torch = pytest.importorskip("torch")
    array = umfx.zeros((3, 4), "f4")
    tensor = torch.from_numpy(array).add_(1)
    assert array.all() and umfx.is_shared(tensor[1:].numpy())
