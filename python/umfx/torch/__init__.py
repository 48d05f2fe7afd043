"""PyTorch's CUDA memory from this library's pools. See docs/pytorch.md."""
import ctypes
import multiprocessing
import threading
import warnings
from typing import Any

import torch

from . import _build, _messages, _multiprocessing

__all__ = ["install", "is_installed", "sleep", "wake"]

_adapter: ctypes.CDLL | None = None
_installing = threading.Lock()

_messages.register()


def install() -> None:
    """Makes this library PyTorch's CUDA allocator, here and in the children of multiprocessing.

    Call it before the first use of CUDA; further calls do nothing. The first one for a release of
    PyTorch compiles an adapter. After a RuntimeError, PyTorch is as it was."""
    global _adapter
    with _installing:
        if _adapter is not None:
            return
        if torch.cuda.is_initialized():
            raise RuntimeError("CUDA has started; call umfx.torch.install() before its first use")
        adapter = _build.load_adapter()
        _call(adapter.umfx_torch_install)
        _adapter = adapter
        _multiprocessing.send_by_hand_over()
        # A spawned child unpickles its parent's copy of this before its own arguments.
        process: Any = multiprocessing.current_process()
        process._config[__name__] = _Inherited()


def is_installed() -> bool:
    """Tells whether install() has succeeded in this process."""
    return _adapter is not None


def sleep(*, discard: bool = False) -> None:
    """Gives the memory of all CUDA tensors back to the GPUs, and keeps their addresses.

    The contents wait in pinned host memory, unless they are discarded. Until wake(), tensors may be
    dropped, but not used or made. After a RuntimeError, wake() undoes what was done."""
    _call(_installed().umfx_torch_sleep, discard)


def wake() -> None:
    """Makes tensors and graphs work again. After torch.OutOfMemoryError it may be tried again."""
    _call(_installed().umfx_torch_wake)


def _installed() -> ctypes.CDLL:
    if _adapter is None:
        raise RuntimeError("call umfx.torch.install() first, before the first use of CUDA")
    return _adapter


def _call(function: Any, *arguments: int) -> None:
    function.restype = ctypes.c_char_p
    if failure := function(*arguments):
        text = failure.decode(errors="replace")
        full = text.startswith("CUDA out of memory")
        raise (torch.OutOfMemoryError if full else RuntimeError)(text)


class _Inherited:
    def __reduce__(self) -> Any:
        return _install_in_child, ()


def _install_in_child() -> _Inherited:
    try:
        install()
    except RuntimeError as error:
        warnings.warn(f"this child process keeps PyTorch's own allocator: {error}")
    return _Inherited()
