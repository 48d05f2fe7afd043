"""Values as blocks and a description, for channels and names.

A description is JSON. None, booleans, numbers and text stand for themselves. Anything else is a
list that starts with its kind:

    ["array", block, offset, shape, strides, dtype, writable]    ["bytes", block, offset, size]
    ["list", item...]    ["tuple", item...]    ["dict", key, value, ...]    ["complex", real, imag]
    ["scalar", dtype, hex]    ["hex", hex]    ["custom", tag, value]
    ["far", block, offset, size]    the description is too long for a header, and lies there
    ["tail", block, offset, size, description]    that host block lies in the one device block

Whatever is not shared yet is copied into one new block for each device.
"""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _cuda, _dtypes, _native
from ._device import DeviceArray, DeviceView, contiguous_strides
from ._native import HOST, Block
from ._pool import as_host_array

LONGEST_DESCRIPTION = _native.MAX_HEADER - 64
_LONGEST_INLINE_BYTES = 64
_HOST_ALIGNMENT = 64
_DEVICE_ALIGNMENT = 512
_BYTE = np.dtype(np.uint8)

_reducers: dict[type, tuple[str, Callable[[Any], Any]]] = {}
_builders: dict[str, Callable[[Any], Any]] = {}
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def register(kind: type, tag: str, reduce: Callable[[Any], Any],
             rebuild: Callable[[Any], Any]) -> None:
    """Lets instances of a class travel, as the value that `reduce` gives.

    The receiver must have registered the tag too. `rebuild` gets what a peer has written.
    """
    _reducers[kind] = tag, reduce
    _builders[tag] = rebuild


class _Copies:
    """What is to be copied into one new block."""

    def __init__(self, index: int, alignment: int) -> None:
        self.index = index
        self.size = 0
        self.sources: list[tuple[int, Any]] = []
        self._alignment = alignment

    def add(self, source: Any, size: int) -> int:
        offset = -(-self.size // self._alignment) * self._alignment
        self.sources.append((offset, source))
        self.size = offset + size
        return offset


class _Encoder:
    """With `by_reference` false, shared arrays are copied like any other."""

    def __init__(self, value: Any, by_reference: bool) -> None:
        self.blocks: list[Any] = []
        self.copies: dict[int, _Copies] = {}
        self._by_reference = by_reference
        self._indices: dict[Block, int] = {}
        # By id, with the array to keep that valid: tied weights are copied once.
        self._arrays: dict[int, tuple[Any, list[Any]]] = {}
        try:
            self.description = _to_json(self._describe(value)).encode()
        except RecursionError:
            raise ValueError("the value contains itself, or is nested too deeply") from None
        if len(self.description) > LONGEST_DESCRIPTION:
            self.description = _to_json(["far", *self._copy_bytes(self.description)]).encode()

    def _describe(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            dtype = _native.shareable_dtype(value.dtype)
            return ["scalar", _dtypes.describe(dtype), np.asarray(value, dtype).tobytes().hex()]
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, (list, tuple)):
            return ["list" if isinstance(value, list) else "tuple", *map(self._describe, value)]
        if id(value) in self._arrays:
            return self._arrays[id(value)][1]
        if isinstance(value, np.ndarray):
            return self._remember(value, self._host_array(as_host_array(value)))
        if isinstance(value, Mapping):
            return ["dict", *(self._describe(item) for pair in value.items() for item in pair)]
        if isinstance(value, (bytes, bytearray, memoryview)):
            data = bytes(value)
            return (["hex", data.hex()] if len(data) <= _LONGEST_INLINE_BYTES
                    else ["bytes", *self._copy_bytes(data)])
        if isinstance(value, complex):
            return ["complex", value.real, value.imag]
        for kind, (tag, reduce) in _reducers.items():
            if isinstance(value, kind):
                return self._remember(value, ["custom", tag, self._describe(reduce(value))])
        if view := DeviceView.of(value):
            return self._remember(value, self._device_array(view))
        raise TypeError(f"{type(value).__qualname__} can't be sent: only arrays, bytes, text, "
                        "numbers, None, and dicts, lists and tuples of those, since nothing is "
                        "pickled")

    def _remember(self, value: Any, description: list[Any]) -> list[Any]:
        self._arrays[id(value)] = value, description
        return description

    def _index_of(self, block: Block) -> int:
        if block not in self._indices:
            self._indices[block] = len(self.blocks)
            self.blocks.append(block)
        return self._indices[block]

    def _copy(self, device: int, source: Any, size: int) -> tuple[int, int]:
        if device not in self.copies:
            self.copies[device] = _Copies(len(self.blocks),
                                          _HOST_ALIGNMENT if device == HOST else _DEVICE_ALIGNMENT)
            self.blocks.append(None)
        copies = self.copies[device]
        return copies.index, copies.add(source, size)

    def _copy_bytes(self, data: bytes) -> tuple[int, int, int]:
        return *self._copy(HOST, np.frombuffer(data, _BYTE), len(data)), len(data)

    def _host_array(self, array: NDArray[Any]) -> list[Any]:
        dtype = _dtypes.describe(_native.shareable_dtype(array.dtype))
        if self._by_reference and (place := _native.locate(array)):
            return ["array", self._index_of(place[0]), place[1], array.shape, array.strides, dtype,
                    array.flags.writeable]
        return ["array", *self._copy(HOST, array, array.nbytes), array.shape, _copy_strides(array),
                dtype, True]

    def _device_array(self, view: DeviceView) -> list[Any]:
        start, size = view.extent
        if self._by_reference and (block := _native.find_block(start, size)):
            index, offset = self._index_of(block), start - block.address
        else:
            index, offset = self._copy(view.device, (start, size), size)
        return ["array", index, offset + view.address - start, view.shape, view.strides,
                _dtypes.describe(view.dtype), True]

    def fill(self, device: int, heap: _native.Heap, timeout: float | None) -> Block:
        """Makes one of the new blocks."""
        copies = self.copies[device]
        if device == HOST:
            block = heap.allocate(max(copies.size, 1), timeout)
            _native.will_fill(block)
            for offset, array in copies.sources:
                _native.view(block, offset, array.shape, _copy_strides(array), array.dtype,
                             True)[...] = array
        else:
            gpu = _cuda.gpu(device)
            block = heap.allocate(max(copies.size, 1), timeout, gpu.stream)
            for offset, (start, size) in copies.sources:
                gpu.copy(block.address + offset, start, size)
            gpu.synchronize()
        self.blocks[copies.index] = block
        return block


def _copy_strides(array: NDArray[Any]) -> tuple[int, ...]:
    return array.strides if array.flags.forc else contiguous_strides(array.shape, array.itemsize)


def _heap_for(device: int, preferred: _native.Heap) -> _native.Heap:
    if preferred.device == device:
        return preferred
    return _native.default_heap() if device == HOST else _cuda.gpu(device).heap


@functools.lru_cache(256)
def _describe_array(offset: int, shape: tuple[int, ...], strides: tuple[int, ...],
                    dtype: np.dtype[Any], writable: bool) -> bytes:
    node = ["array", 0, offset, shape, strides, _dtypes.describe(dtype), writable]
    return _to_json(node).encode()


def encode(value: Any, most_blocks: int, heap: _native.Heap,
           timeout: float | None) -> tuple[bytes, list[Block]]:
    """Describes a value. Where it has more than `most_blocks` blocks, all of it is copied."""
    if type(value) is np.ndarray and value.dtype.names is None:
        place = _native.locate(value)
        if place is None and heap.device == HOST and value.flags.c_contiguous:
            copy = _native.allocate_array(heap, value.shape, value.dtype, None, timeout, False)
            copy[...] = value
            value, place = copy, _native.locate(copy)
        if place is not None and place[0].size:
            return _describe_array(place[1], value.shape, value.strides, value.dtype,
                                   value.flags.writeable), [place[0]]
    encoder = _Encoder(value, True)
    if len(encoder.blocks) > most_blocks:
        encoder = _Encoder(value, False)
    if len(encoder.blocks) > most_blocks:
        return _encode_on_device(encoder, heap, timeout)
    for device in encoder.copies:
        encoder.fill(device, _heap_for(device, heap), timeout)
    return encoder.description, encoder.blocks


def _encode_on_device(encoder: _Encoder, heap: _native.Heap,
                      timeout: float | None) -> tuple[bytes, list[Block]]:
    """Puts the host's part of a value behind the device's, to make one block of the two."""
    if len(encoder.copies) > 2 or HOST not in encoder.copies:
        raise ValueError("the arrays of this value must all be on one GPU, or on the host")
    device = max(encoder.copies)
    host = encoder.fill(HOST, _native.default_heap(), timeout)
    offset = encoder.copies[device].add((host.address, host.size), host.size)
    block = encoder.fill(device, _heap_for(device, heap), timeout)
    return (b'["tail",%d,%d,%d,%b]' % (encoder.copies[HOST].index, offset, host.size,
                                       encoder.description), [block])


def _bytes_in(block: Block, offset: int, size: int) -> bytes:
    return _native.view(block, offset, (size,), (1,), _BYTE, False).tobytes()


def _array_in(block: Block, offset: int, shape: Sequence[int], strides: Sequence[int],
              dtype: np.dtype[Any], writable: bool) -> Any:
    if block.device == HOST:
        return _native.view(block, offset, shape, strides, dtype, writable)
    return DeviceArray(block, offset, shape, strides, dtype)


def _build(node: Any, blocks: Sequence[Block]) -> Any:
    if not isinstance(node, list):
        return node
    kind, *fields = node
    if kind == "array":
        index, offset, shape, strides, dtype, writable = fields
        return _array_in(blocks[index], offset, shape, strides, _dtypes.build(dtype), writable)
    if kind in ("list", "tuple", "dict"):
        items = [_build(field, blocks) for field in fields]
        return (dict(zip(items[::2], items[1::2], strict=True)) if kind == "dict"
                else items if kind == "list" else tuple(items))
    if kind == "scalar":
        return np.frombuffer(bytearray.fromhex(fields[1]), _dtypes.build(fields[0]))[0]
    if kind == "hex":
        return bytes.fromhex(fields[0])
    if kind == "complex":
        return complex(*fields)
    if kind == "bytes":
        return _bytes_in(blocks[fields[0]], *fields[1:])
    if kind == "far":
        return _build(json.loads(_bytes_in(blocks[fields[0]], *fields[1:])), blocks)
    if kind == "tail":
        index, offset, size, inner = fields
        tail = DeviceArray(blocks[0], offset, (size,), (1,), _BYTE).to_numpy()
        host = _native.default_heap().allocate(size)
        memoryview(host)[:] = tail.data
        return _build(inner, [host, blocks[0]] if index == 0 else [blocks[0], host])
    if kind == "custom" and fields[0] in _builders:
        return _builders[fields[0]](_build(fields[1], blocks))
    raise ValueError(f"it has a {fields[0] if kind == 'custom' else kind!r}, which no module "
                     "that this process has imported can rebuild")


@functools.lru_cache(256)
def _parse_array(description: bytes) -> tuple[Any, ...] | None:
    _, index, offset, shape, strides, dtype, writable = json.loads(description)
    # The names of a structured type can be changed, so arrays don't share one.
    if index != 0 or not isinstance(dtype, str):
        return None
    return offset, tuple(shape), tuple(strides), _dtypes.build(dtype), writable


def decode(description: bytes, blocks: Sequence[Block]) -> Any:
    """Rebuilds a value. No description can run code, or make an array reach beyond its block."""
    try:
        if description.startswith(b'["array"') and (view := _parse_array(description)):
            return _array_in(blocks[0], *view)
        return _build(json.loads(description), blocks)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError,
            SyntaxError) as error:
        raise ValueError(f"the value can't be read: {error}") from None


def decode_foreign(header: bytes, block: Block | None) -> Any:
    """What a C program sent or published: its block as an array of bytes, or else its header."""
    return header if block is None else _array_in(block, 0, (block.size,), (1,), _BYTE, True)
