import multiprocessing
import os
from collections.abc import Iterator
from typing import Any

import pytest

# OpenBLAS would start a thread for each processor, in every worker.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
pytest.register_assert_rewrite("support")


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def context(request: pytest.FixtureRequest) -> Iterator[Any]:
    multiprocessing.set_forkserver_preload(["numpy", "pytest"])
    yield multiprocessing.get_context(request.param)
    for worker in multiprocessing.active_children():
        worker.kill()
        worker.join()


@pytest.fixture
def name() -> str:
    import support
    return support.new_name()
