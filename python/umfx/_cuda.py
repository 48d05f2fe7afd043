"""The few calls of NVIDIA's driver that device arrays need beside the library's."""

import contextlib
import ctypes
import functools
import os
import re
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_ubyte, c_void_p

from . import _native

_EVENT_DISABLE_TIMING = 2
_POINTER_DEVICE_ORDINAL = 9
_OUT_OF_MEMORY = 2
_NOT_SUPPORTED = 801
_CALL_REQUIRES_NEWER_DRIVER = 36


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise RuntimeError(f"device arrays need NVIDIA's driver: {error}") from None


def _check(name: str, result: int) -> None:
    if result != 0:
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(result, byref(text))
        kind = MemoryError if result == _OUT_OF_MEMORY else RuntimeError
        raise kind(f"{name} failed: {text.value.decode() if text.value else result}")


def _call(name: str, *arguments: object) -> None:
    _check(name, getattr(_driver(), name)(*arguments))


def parse_device(device: object) -> int:
    """The ordinal for "cuda" or "cuda:N", and HOST for "cpu". A torch.device reads the same."""
    if device is None or str(device) == "cpu":
        return _native.HOST
    if found := re.fullmatch(r"cuda(?::([0-9]{1,6}))?", str(device)):
        return int(found[1] or 0)
    raise ValueError(f"a device is 'cpu', 'cuda' or 'cuda:N', not {device!r}")


def device_of(address: int) -> int:
    ordinal = c_int()
    _call("cuPointerGetAttribute", byref(ordinal), _POINTER_DEVICE_ORDINAL, c_void_p(address))
    return ordinal.value


class Gpu:
    """A device, with the stream that orders all that the package does on it.

    The stream is a blocking one, so it is also in order with the default stream.
    """

    def __init__(self, ordinal: int) -> None:
        self.heap = _native.Heap(None, [], False, b"", ordinal)
        self._process = os.getpid()
        self._context = c_void_p()
        self._stream = c_void_p()
        device = c_int()
        _call("cuDeviceGet", byref(device), ordinal)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        with self._current():
            _call("cuStreamCreate", byref(self._stream), 0)
        self.stream = self._stream.value or 0

    @property
    def inherited(self) -> bool:
        return self._process != os.getpid()

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        if self.inherited:
            raise RuntimeError("CUDA can't be used after fork; start workers with 'spawn'")
        before = c_void_p()
        _call("cuCtxGetCurrent", byref(before))
        _call("cuCtxSetCurrent", self._context)
        try:
            yield
        finally:
            _call("cuCtxSetCurrent", before)

    @contextlib.contextmanager
    def _event(self) -> Iterator[c_void_p]:
        event = c_void_p()
        with self._current():
            _call("cuEventCreate", byref(event), _EVENT_DISABLE_TIMING)
            try:
                yield event
            finally:
                _call("cuEventDestroy_v2", event)

    def precede(self, stream: int) -> None:
        """Has another stream wait for the work now in ours."""
        with self._event() as event:
            _call("cuEventRecord", event, self._stream)
            _call("cuStreamWaitEvent", c_void_p(stream), event, 0)

    def follow_all(self) -> None:
        """Has our stream wait for the work now in all others.

        Users of an array need not say which streams they work in, and may destroy those.
        """
        with self._event() as event:
            record = getattr(_driver(), "cuCtxRecordEvent", None)
            result = record(self._context, event) if record else _NOT_SUPPORTED
            if result in (_NOT_SUPPORTED, _CALL_REQUIRES_NEWER_DRIVER):
                _call("cuCtxSynchronize")
            else:
                _check("cuCtxRecordEvent", result)
                _call("cuStreamWaitEvent", self._stream, event, 0)

    def synchronize(self) -> None:
        with self._current():
            _call("cuStreamSynchronize", self._stream)

    def zero(self, address: int, size: int) -> None:
        with self._current():
            _call("cuMemsetD8Async", c_void_p(address), c_ubyte(0), c_size_t(size), self._stream)

    def copy(self, target: int, source: int, size: int) -> None:
        """Copies between any kinds of memory. Both must last until the stream has got there."""
        if size:
            with self._current():
                _call("cuMemcpyAsync", c_void_p(target), c_void_p(source), c_size_t(size),
                      self._stream)


_gpus: dict[int, Gpu] = {}


def gpu(ordinal: int) -> Gpu:
    return _gpus.get(ordinal) or _gpus.setdefault(ordinal, Gpu(ordinal))
