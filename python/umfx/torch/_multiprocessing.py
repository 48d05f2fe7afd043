"""Sends CUDA storages through torch.multiprocessing by hand-over.

PyTorch counts a storage's receivers in a file, where a killed one counts for ever, and makes them
wait for an event, which a killed sender never ends. So this replaces the methods that its
reductions call. All kinds of tensor, and libraries that use reduce_tensor, then work unchanged."""
import ctypes
from typing import Any

import numpy as np
import torch

from .. import _cuda, _native
from .._device import DeviceArray

_INVALID_ARGUMENT = 3
_PYTORCH = torch._C.StorageBase

# By its name alone, which finds the copy that the process has. A path could load a second one.
_library = ctypes.CDLL("libumf.so.1")
_library.umfxLastErrorText.restype = ctypes.c_char_p


class _Handles(tuple[bytes, ...]):
    """The hand-over, which opens once. Then, unless the sender had itself received the block, a
    plain handle for further receivers of the same bytes."""

    def __reduce__(self) -> Any:
        return _handles, tuple(self)


def send_by_hand_over() -> None:
    torch.UntypedStorage._share_cuda_ = _share
    torch.UntypedStorage._new_shared_cuda = staticmethod(_open)
    torch.UntypedStorage._release_ipc_counter_cuda = staticmethod(_release_counter)


# Unpickling prepares a receiver, which therefore needs no install(), and may have started CUDA.
def _handles(*handles: bytes) -> _Handles:
    send_by_hand_over()
    return _Handles(handles)


def _export(function: Any, address: int) -> tuple[int, bytes]:
    handle, size = ctypes.c_void_p(), ctypes.c_size_t()
    if result := function(ctypes.c_void_p(address), ctypes.byref(handle), ctypes.byref(size)):
        return result, b""
    exported = ctypes.string_at(handle, size.value)
    _library.umfPutIPCHandle(handle)
    return 0, exported


def _share(storage: Any) -> Any:
    if not storage.is_cuda or storage.nbytes() == 0:
        return _PYTORCH._share_cuda_(storage)
    torch.cuda.current_stream(storage.device).synchronize()
    result, hand_over = _export(_library.umfxIPCHandOver, storage.data_ptr())
    if result == _INVALID_ARGUMENT:
        # The memory is not this library's.
        return _PYTORCH._share_cuda_(storage)
    if result != 0:
        cause = _library.umfxLastErrorText().decode(errors="replace")
        raise RuntimeError(f"umfx.torch can't send a CUDA tensor: {cause}")
    _, plain = _export(_library.umfGetIPCHandle, storage.data_ptr())
    handles = _Handles(filter(None, (hand_over, plain)))
    return storage.device.index, handles, storage.nbytes(), 0, None, 0, None, False


def _open_block(handles: tuple[bytes, ...], size: int, device: int) -> _native.Block:
    try:
        return _native.open_hand_over(handles[0], size, False, _cuda.gpu(device).heap)
    except ValueError:
        if len(handles) == 1:
            raise
    return _open_block(handles[1:], size, device)


def _open(device: int, handles: Any, size: int, *rest: Any) -> Any:
    if not isinstance(handles, _Handles):
        return _PYTORCH._new_shared_cuda(device, handles, size, *rest)
    array = DeviceArray(_open_block(handles, size, device), 0, (size,), (1,), np.dtype(np.uint8))
    return torch.from_dlpack(array).untyped_storage()


def _release_counter(counter: bytes | None, offset: int) -> None:
    if counter is not None:
        _PYTORCH._release_ipc_counter_cuda(counter, offset)
