"""Arrays in a GPU's memory."""

import math
import operator
import types
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _cuda, _native

_BASIC_INDEX = (SupportsIndex, slice, types.EllipsisType, types.NoneType)
_DLPACK_CUDA = 2
_DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DLPACK_BFLOAT = 4
_DLPACK_NO_ORDERING = -1
_DLPACK_DEFAULT_STREAM = 1


def contiguous_strides(shape: Sequence[int], item_size: int, order: str = "C") -> tuple[int, ...]:
    lengths = [max(length, 1) for length in shape]
    return tuple(item_size * math.prod(lengths[axis + 1:] if order == "C" else lengths[:axis])
                 for axis in range(len(shape)))


class DeviceView(NamedTuple):
    """Where any library's device array lies. It keeps nothing alive."""

    device: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @staticmethod
    def of(value: Any) -> "DeviceView | None":
        """Describes a device array, and puts the work on it before that in our stream."""
        if isinstance(value, DeviceArray):
            view = value._view
        elif interface := getattr(value, "__cuda_array_interface__", None):
            if interface.get("mask") is not None:
                raise TypeError("masked arrays can't be shared; send the data and the mask")
            dtype = _native.shareable_dtype(interface["typestr"])
            if dtype.kind == "V" and isinstance(getattr(value, "dtype", None), np.dtype):
                dtype = _native.shareable_dtype(value.dtype)
            shape = tuple(interface["shape"])
            strides = tuple(interface.get("strides") or contiguous_strides(shape, dtype.itemsize))
            address = interface["data"][0]
            block = _native.find_block(address, 1)
            device = block.device if block else _cuda.device_of(address) if address else 0
            view = DeviceView(device, address, shape, strides, dtype)
        else:
            return None
        _cuda.gpu(view.device).follow_all()
        return view

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest address that the view reaches, and the bytes from there."""
        low, size = _native.extent(self.shape, self.strides, self.dtype.itemsize)
        return self.address + low, size

    def to_numpy(self) -> NDArray[Any]:
        start, size = self.extent
        raw = np.empty(size, np.uint8)
        gpu = _cuda.gpu(self.device)
        gpu.copy(raw.ctypes.data, start, size)
        gpu.synchronize()
        return np.ndarray(self.shape, self.dtype, raw, self.address - start, self.strides).copy("K")


class DeviceArray:
    """An array in a GPU's shareable memory, made by a Pool with a device.

    It computes nothing: `torch.from_dlpack` and `cupy.from_dlpack` use its memory with no copy,
    and so does whatever reads `__cuda_array_interface__`.
    """

    __slots__ = ("_block", "_view", "_gpu", "_lent", "__weakref__")

    def __init__(self, block: _native.Block, offset: int, shape: Sequence[int],
                 strides: Sequence[int], dtype: np.dtype[Any]) -> None:
        self._lent = False
        if block.device == _native.HOST:
            raise ValueError("the block is not in device memory")
        _native.check_view(block, offset, shape, strides, dtype)
        self._block = block
        self._view = DeviceView(block.device, block.address + offset, tuple(shape), tuple(strides),
                                dtype)
        self._gpu = _cuda.gpu(block.device)

    @staticmethod
    def _allocate(heap: _native.Heap, shape: Any, dtype: Any, order: str,
                  timeout: float | None, zeroed: bool) -> "DeviceArray":
        if order not in ("C", "F"):
            raise ValueError("only 'C' or 'F' order is permitted")
        dtype = _native.shareable_dtype(dtype)
        lengths = (*np.broadcast_shapes(shape), *dtype.shape)
        size = math.prod(lengths) * dtype.base.itemsize
        if size >= 2**63:
            raise ValueError("array is too big")
        gpu = _cuda.gpu(heap.device)
        block = heap.allocate(size, timeout, gpu.stream)
        if zeroed and size:
            gpu.zero(block.address, size)
        return DeviceArray(block, 0, lengths,
                           contiguous_strides(lengths, dtype.base.itemsize, order), dtype.base)

    def __del__(self) -> None:
        # The block goes after the work in our stream, so that must cover its users' work.
        if self._lent and not self._gpu.inherited:
            self._gpu.follow_all()
            if self._block.named:
                self._gpu.synchronize()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._view.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def device(self) -> str:
        return f"cuda:{self._view.device}"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> "DeviceArray":
        return DeviceArray(self._block, self._offset, self.shape[::-1], self.strides[::-1],
                           self.dtype)

    @property
    def _offset(self) -> int:
        return self._view.address - self._block.address

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __getitem__(self, index: Any) -> "DeviceArray":
        """A view, by integers, slices, `...` and None."""
        given = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, bool) or not isinstance(item, _BASIC_INDEX) for item in given):
            raise IndexError("only integers, slices, ... and None give views of a device array")
        items = [operator.index(item) if isinstance(item, SupportsIndex) else item
                 for item in given]
        # NumPy does the arithmetic. With such an index it never reads the memory.
        stand_in = np.asarray(types.SimpleNamespace(__array_interface__={
            "version": 3, "typestr": "|u1", "data": (self._view.address, True),
            "shape": self.shape, "strides": self.strides}))
        part = stand_in[(*items,) if ... in items else (*items, ...)]
        offset = part.ctypes.data - self._block.address if part.size else 0
        return DeviceArray(self._block, offset, part.shape, part.strides, self.dtype)

    def to_numpy(self) -> NDArray[Any]:
        """A copy in private host memory, once the work on the device has ended."""
        self._gpu.follow_all()
        return self._view.to_numpy()

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        raise TypeError("a device array is not copied to the host unasked; call to_numpy()")

    def __repr__(self) -> str:
        return f"umfx.DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.to_numpy(), self._view.device)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._lent = True
        plain = self.strides == contiguous_strides(self.shape, self.dtype.itemsize)
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str,
                "descr": self.dtype.descr, "strides": None if plain else self.strides,
                "data": (self._view.address if self.size else 0, False), "stream": self._gpu.stream}

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._view.device

    def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = None,
                   dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self.device}; to_numpy() copies it to the host")
        if copy:
            return copy_to_device(DeviceView.of(self), self._gpu.heap, 0).__dlpack__(stream=stream)
        dtype = self.dtype
        code = _DLPACK_BFLOAT if dtype.name == "bfloat16" else _DLPACK_CODES.get(dtype.kind)
        if code is None or not dtype.isnative or dtype.char in "gG" or any(
                stride % dtype.itemsize for stride in self.strides):
            raise BufferError(f"DLPack can't describe {dtype} with strides {self.strides}")
        if stream != _DLPACK_NO_ORDERING:
            if self._lent:
                self._gpu.follow_all()
            self._gpu.precede(stream or _DLPACK_DEFAULT_STREAM)
        self._lent = True
        return _native.to_dlpack(self, self._view.address, self.shape,
                                 [stride // dtype.itemsize for stride in self.strides], code,
                                 8 * dtype.itemsize, self._view.device)


def copy_to_device(source: Any, heap: _native.Heap, timeout: float | None) -> DeviceArray:
    """Copies a host array or a DeviceView, which may go as soon as this returns."""
    if isinstance(source, DeviceView):
        address, (start, size) = source.address, source.extent
        _cuda.gpu(source.device).synchronize()
    else:
        _native.shareable_dtype(source.dtype)
        source = source if source.flags.forc else source.copy()
        address = start = source.ctypes.data
        size = source.nbytes
    gpu = _cuda.gpu(heap.device)
    block = heap.allocate(size, timeout, gpu.stream)
    gpu.copy(block.address, start, size)
    gpu.synchronize()
    return DeviceArray(block, address - start, source.shape, source.strides, source.dtype)


def _restore(contents: NDArray[Any], device: int) -> DeviceArray:
    return copy_to_device(contents, _cuda.gpu(device).heap, 0)
