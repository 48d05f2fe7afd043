"""CuPy's allocator."""

from typing import Any

from . import _cuda, _native
from ._pool import Pool


def use_for_cupy(pool: Pool | None = None) -> None:
    """Has CuPy allocate from umfx, in stream order. Channels then send its arrays with no copy.

    `pool` serves its own device. Other devices get a pool with no limit.
    """
    import cupy

    if pool is not None and pool._heap.device == _native.HOST:
        raise ValueError("CuPy needs a pool with a device, such as Pool(device='cuda:0')")
    heaps = {} if pool is None else {pool._heap.device: pool._heap}

    def allocate(size: int) -> Any:
        device = cupy.cuda.runtime.getDevice()
        heap = heaps.get(device) or _cuda.gpu(device).heap
        stream = cupy.cuda.get_current_stream()
        try:
            block = heap.allocate(size, 0, stream.ptr, stream)
        except MemoryError as error:
            reserved = heap.statistics()["reserved_bytes"]
            raise cupy.cuda.memory.OutOfMemoryError(size, reserved) from error
        return cupy.cuda.MemoryPointer(
            cupy.cuda.UnownedMemory(block.address, size, block, device), 0)

    cupy.cuda.set_allocator(allocate)
