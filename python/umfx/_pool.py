"""Pools, and sharing an array that exists already."""

import collections
import operator
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from . import _cuda, _native
from ._device import DeviceArray, DeviceView, copy_to_device

Shape = SupportsIndex | Sequence[SupportsIndex]


class PoolStats(NamedTuple):
    """A pool's figures, in this process."""

    live_blocks: int
    """Allocations that some array of this process still uses."""
    live_bytes: int
    held_blocks: int
    """Allocations that only messages and their receivers still need."""
    held_bytes: int
    unreceived: int
    """Arrays that multiprocessing has pickled, and nobody has unpickled."""
    reserved_bytes: int
    """All that the pool has from the system. This is what the limit caps."""
    peak_reserved_bytes: int
    limit: int | None


class _Settings(NamedTuple):
    limit: int | None = None
    numa: tuple[int, ...] = ()
    interleave: bool = False
    file: bytes = b""
    device: int = _native.HOST


def _size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024 or unit == "TiB":
            break
        size /= 1024
    return f"{size:.4g} {unit}"


def _parse_limit(limit: int | float | str) -> int:
    size = (_native.parse_size(limit) if isinstance(limit, str)
            else int(limit) if isinstance(limit, float) else operator.index(limit))
    if not 0 <= size < 2**64:
        raise ValueError(f"a limit is a number of bytes, or text such as '2 GiB', not {limit!r}")
    return size


class Pool:
    """A source of shareable arrays. They outlive it, and it needs no closing.

    limit: the most memory that the pool takes, in bytes or as text such as "2 GiB".
    numa: the node or nodes that its pages lie on; with `interleave`, on each in turn.
    file: a path whose storage backs the arrays. What the file holds already is left alone.
    device: "cuda:N" for a GPU's memory. The arrays are then DeviceArrays.

    A worker that is given a pool allocates with the same settings, and a limit of its own.
    """

    def __init__(self, limit: int | float | str | None = None, *,
                 numa: int | Iterable[int] | None = None, interleave: bool = False,
                 file: str | bytes | os.PathLike[str] | None = None, device: object = None) -> None:
        nodes = () if numa is None else numa if isinstance(numa, Iterable) else (numa,)
        settings = _Settings(None if limit is None else _parse_limit(limit),
                             tuple(map(operator.index, nodes)), bool(interleave),
                             b"" if file is None else os.path.abspath(os.fsencode(file)),
                             _cuda.parse_device(device))
        if sum((bool(settings.numa), bool(settings.file), settings.device != _native.HOST)) > 1:
            raise ValueError("a pool takes only one of numa, file and device")
        if interleave and not settings.numa:
            raise ValueError("interleave needs the nodes, in numa")
        if any(not 0 <= node < 2**32 for node in settings.numa):
            raise ValueError(f"numa takes the numbers of nodes, not {numa!r}")
        if settings.file:
            # For the exception that open() would give.
            os.close(os.open(settings.file, os.O_RDWR | os.O_CREAT, 0o600))
        self._start(settings, os.urandom(16), _native.Heap(*settings))

    def _start(self, settings: _Settings, identity: bytes, heap: _native.Heap) -> "Pool":
        self._settings = settings
        self._identity = identity
        self._heap = heap
        _known[identity] = self
        return self

    @property
    def limit(self) -> int | None:
        return self._settings.limit

    @property
    def device(self) -> str:
        return "cpu" if self._settings.device == _native.HOST else f"cuda:{self._settings.device}"

    def empty(self, shape: Shape, dtype: DTypeLike | None = None, order: Literal["C", "F"] = "C", *,
              timeout: float | None = 0) -> Any:
        """As numpy.empty. At the limit it waits for room for `timeout` seconds, or with None for
        ever, and then raises MemoryError."""
        if self._settings.device == _native.HOST:
            return _native.allocate_array(self._heap, shape, dtype, order, timeout, False)
        return DeviceArray._allocate(self._heap, shape, dtype, order, timeout, False)

    def zeros(self, shape: Shape, dtype: DTypeLike | None = None, order: Literal["C", "F"] = "C", *,
              timeout: float | None = 0) -> Any:
        """As numpy.zeros. It waits as `empty` does."""
        if self._settings.device == _native.HOST:
            return _native.allocate_array(self._heap, shape, dtype, order, timeout, True)
        return DeviceArray._allocate(self._heap, shape, dtype, order, timeout, True)

    def share(self, array: Any, *, timeout: float | None = 0) -> Any:
        """The array itself if it is this pool's, and else a copy that is. It waits as `empty`
        does."""
        block = block_of(array)
        if block is not None and self._heap.owns(block):
            return array
        view = DeviceView.of(array)
        if self._settings.device != _native.HOST:
            return copy_to_device(view or as_host_array(array), self._heap, timeout)
        source = view.to_numpy() if view else as_host_array(array)
        copy = self.empty(source.shape, source.dtype, "F" if source.flags.fnc else "C",
                          timeout=timeout)
        _native.will_fill(copy.base)
        copy[...] = source
        return copy

    def stats(self) -> PoolStats:
        return PoolStats(limit=self.limit, **self._heap.statistics())

    def trim(self) -> None:
        """Gives the memory that nothing needs back to the system now."""
        self._heap.trim()

    def __repr__(self) -> str:
        settings, stats = self._settings, self.stats()
        place = (f"file {os.fsdecode(settings.file)!r}" if settings.file
                 else f"NUMA nodes {list(settings.numa)}" if settings.numa else self.device)
        limit = "no limit" if self.limit is None else f"limit {_size_text(self.limit)}"
        return (f"<umfx.Pool on {place}: {_size_text(stats.live_bytes)} live in "
                f"{stats.live_blocks} block{'s' * (stats.live_blocks != 1)}, "
                f"{_size_text(stats.held_bytes)} held by others, "
                f"{_size_text(stats.reserved_bytes)} reserved, {limit}>")

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_pool, (tuple(self._settings), self._identity)


_known: "weakref.WeakValueDictionary[bytes, Pool]" = weakref.WeakValueDictionary()
# A worker drops a task's arguments. It keeps these, so that the next task finds the same pool.
_received: "collections.deque[Pool]" = collections.deque(maxlen=8)
_default = Pool.__new__(Pool)._start(_Settings(), b"default", _native.default_heap())


def _find_pool(settings: tuple[Any, ...], identity: bytes) -> Pool:
    pool = _known.get(identity)
    if pool is None:
        pool = Pool.__new__(Pool)._start(_Settings(*settings), identity, _native.Heap(*settings))
        _received.append(pool)
    return pool


def as_host_array(value: Any) -> "np.ndarray[Any, Any]":
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):
        raise TypeError("masked arrays can't be shared; share the data and the mask")
    return np.asarray(value)


def block_of(array: object) -> _native.Block | None:
    if isinstance(array, DeviceArray):
        return array._block
    place = _native.locate(array) if isinstance(array, np.ndarray) else None
    return place[0] if place else None


def default_pool() -> Pool:
    """The pool of `umfx.empty`, `umfx.zeros` and `umfx.share`."""
    return _default


def is_shared(array: object) -> bool:
    """Whether the array would reach another process without a copy."""
    return block_of(array) is not None


def share(array: Any) -> Any:
    """The array itself if it is shared already, and else a shared copy on the same device."""
    if is_shared(array):
        return array
    view = DeviceView.of(array)
    if view is None:
        return _default.share(array)
    start, size = view.extent
    if block := _native.find_block(start, size):
        return DeviceArray(block, view.address - block.address, *view[2:])
    return copy_to_device(view, _cuda.gpu(view.device).heap, 0)
