import concurrent.futures
import multiprocessing
import os
import pickle
import time
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import pytest
import umfx
from numpy.typing import NDArray
from support import (DTYPES, LONG, MIB, VIEWS, assert_same, eventually, finish, inode_of, join,
                     kill, line_from, scramble, shared_objects, start)


def passed(value: Any) -> Any:
    return pickle.loads(ForkingPickler.dumps(value))


@pytest.mark.parametrize("kind", VIEWS)
def test_a_view_arrives_as_the_same_view(kind: str) -> None:
    array = umfx.share(np.arange(48).reshape(6, 8))
    view = VIEWS[kind](array)
    got = passed(view)
    array += 1000
    assert_same(got, view)
    assert (got.strides, got.flags.writeable) == (view.strides, view.flags.writeable)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_dtype_arrives_unchanged(dtype: Any) -> None:
    array = umfx.zeros(5, dtype)
    got = passed(array)
    assert_same(got, scramble(array))


def test_ordinary_arrays_pickle_as_before() -> None:
    for array in (np.arange(6).reshape(2, 3).T, np.array([None, "a"]), np.arange(9)[::2]):
        assert bytes(ForkingPickler.dumps(array)) == pickle.dumps(array)


def test_record_arrays_stay_shared() -> None:
    records = umfx.zeros(3, [("x", "f4")]).view(np.recarray)
    passed(records).x = 2
    assert records.x.sum() == 6


def test_a_message_keeps_its_array_and_pool() -> None:
    array = umfx.Pool().share(np.arange(MIB))
    inode = inode_of(array)
    message = ForkingPickler.dumps([array, array[::-1]])
    del array
    time.sleep(0.3)
    forward, backward = pickle.loads(message)
    assert forward[7] == backward[-8] == 7
    with pytest.raises(ValueError, match="opens once"):
        pickle.loads(message)
    del forward, backward
    eventually(lambda: inode not in shared_objects())


def increment(array: NDArray[Any]) -> NDArray[Any]:
    array += 1
    return array[::-1]


def filled(value: int, pool: umfx.Pool | None = None) -> Any:
    return (pool or umfx).share(np.full(100_000, value))


# multiprocessing.Pool replaces a worker from a thread of its own.
@pytest.mark.filterwarnings("ignore:This process.* is multi-threaded")
def test_pools_and_executors_pass_arrays_both_ways(context: Any) -> None:
    with context.Pool(1, maxtasksperchild=2) as workers:
        array = umfx.zeros((4, 1000))
        rows = workers.map_async(increment, array, 4).get(LONG)
        rows[0][-1] = 5
        assert array.sum() == 4004 and array[0, 0] == 5
        results = workers.map_async(filled, range(2), 1).get(LONG)
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        results.append(executor.submit(filled, 2, umfx.Pool("8 MiB")).result(LONG))
    assert all(umfx.is_shared(got) and (got == value).all() for value, got in enumerate(results))


def put_and_exit(queue: Any, pool: umfx.Pool) -> None:
    queue.put((filled(1), filled(2, pool), pool.limit, pool))


def test_what_a_worker_sent_outlasts_it(context: Any) -> None:
    queue, pool = context.Queue(), umfx.Pool(limit="16 MiB")
    mine = filled(3, pool)
    worker = context.Process(target=put_and_exit, args=(queue, pool))
    worker.start()
    join(worker)
    first, second, limit, same_pool = queue.get(timeout=LONG)
    assert (first == 1).all() and (second == 2).all() and (mine == 3).all()
    assert limit == 16 * MIB and same_pool is pool
    inodes = {inode_of(first), inode_of(second)}
    del first, second
    eventually(lambda: not inodes & shared_objects())


def check_later(array: NDArray[Any], pipe: Any) -> None:
    assert pipe.poll(LONG) and (array == 7).all()
    pipe.recv()
    pipe.send(array[::2])


def test_an_argument_stays_intact_when_the_parent_drops_it(context: Any) -> None:
    pool = umfx.Pool()
    ours, theirs = context.Pipe()
    worker = context.Process(target=check_later, args=(filled(7, pool), theirs))
    worker.start()
    others = [filled(8, pool) for _ in range(4)]
    pool.trim()
    assert pool.stats().live_blocks == len(others) and pool.stats().held_blocks == 1
    ours.send(None)
    join(worker)
    pool.trim()
    others.append(filled(9, pool))
    assert ours.poll(LONG) and (ours.recv() == 7).all()
    eventually(lambda: pool.stats().held_blocks == 0)


def test_a_forked_child_that_drops_an_array_leaves_the_parents_alone() -> None:
    pool = umfx.Pool()
    arrays = [filled(1, pool), filled(2), passed(filled(3))]

    def drop() -> None:
        arrays.clear()
        assert all(filled(9, source).all() for source in (pool, None))
        pool.trim()

    worker = multiprocessing.get_context("fork").Process(target=drop)
    worker.start()
    join(worker)
    assert all((array == value).all() for value, array in enumerate(arrays, 1))


def hold(pipe: Any) -> None:
    array = pipe.recv()
    pipe.send(array.size)
    time.sleep(LONG)


def test_a_killed_worker_gives_its_arrays_back(context: Any) -> None:
    pool = umfx.Pool(limit="4 MiB")
    ours, theirs = context.Pipe()
    worker = context.Process(target=hold, args=(theirs,))
    worker.start()
    ours.send(pool.empty(4 * MIB, "u1"))
    assert ours.poll(LONG)
    with pytest.raises(MemoryError):
        pool.empty(4 * MIB, "u1")
    worker.kill()
    pool.empty(4 * MIB, "u1", timeout=LONG)


def test_an_array_whose_sender_has_gone_raises() -> None:
    files = set(os.listdir("/dev/shm"))
    sender = start("""
        from multiprocessing.reduction import ForkingPickler
        for _ in range(2):
            print(bytes(ForkingPickler.dumps(umfx.Pool().share(np.arange(1000)))).hex())
        input()""")
    early, late = (bytes.fromhex(line_from(sender)) for _ in range(2))
    array = pickle.loads(early)
    kill(sender)
    assert_same(array, np.arange(1000))
    with pytest.raises(ValueError, match="is gone"):
        pickle.loads(late)
    assert not {file for file in set(os.listdir("/dev/shm")) - files if "umf" in file}


def test_many_arrays_need_few_descriptors() -> None:
    assert finish(start("""
        import multiprocessing, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with multiprocessing.get_context("fork").Pool(1) as workers:
            print(sum(map(umfx.is_shared, workers.map(umfx.share, [[1]] * 5000))))""")) == "5000"


def test_fork_warns_only_of_the_programs_own_threads() -> None:
    assert finish(start("""
        import threading, warnings
        array = umfx.zeros(10)
        def warnings_of_fork():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                os.waitpid(os.fork() or os._exit(0), 0)
            return len(caught)
        assert warnings_of_fork() == 0
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        print(warnings_of_fork() == (sys.version_info >= (3, 12)))""")) == "True"
