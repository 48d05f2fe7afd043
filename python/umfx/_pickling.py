"""Has multiprocessing's pickler, and no other, send shared arrays by reference."""

import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _cuda, _native
from ._device import DeviceArray

Reduction = tuple[Any, ...]


def _reduce_block(block: _native.Block) -> Reduction:
    # A pickler does this once for a block, however many views of it a message has.
    if block.device != _native.HOST:
        gpu = _cuda.gpu(block.device)
        gpu.follow_all()
        gpu.synchronize()
    return _open_block, (_native.hand_over(block), block.size, block.read_only, block.device)


def _open_block(handle: bytes, size: int, read_only: bool, device: int) -> _native.Block:
    if device == _native.HOST:
        return _native.open_hand_over(handle, size, read_only)
    gpu = _cuda.gpu(device)
    return _native.open_hand_over(handle, size, read_only, gpu.heap, gpu.stream)


def _open_view(kind: type[NDArray[Any]] | None, *view: Any) -> NDArray[Any]:
    array = _native.view(*view)
    return array if kind is None else array.view(kind)


def _register_array(kind: type[NDArray[Any]]) -> None:
    earlier = ForkingPickler._extra_reducers.get(kind)  # type: ignore[attr-defined]

    def reduce(array: NDArray[Any]) -> Any:
        place = _native.locate(array)
        if place is None:
            return earlier(array) if earlier else array.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return _open_view, (None if kind is np.ndarray else kind, *place, array.shape,
                            array.strides, array.dtype, array.flags.writeable)

    ForkingPickler.register(kind, reduce)


def _reduce_device_array(array: DeviceArray) -> Reduction:
    return DeviceArray, (array._block, array._offset, array.shape, array.strides, array.dtype)


def install() -> None:
    ForkingPickler.register(_native.Block, _reduce_block)
    ForkingPickler.register(DeviceArray, _reduce_device_array)
    for kind in (np.ndarray, np.recarray, np.matrix):
        _register_array(kind)
