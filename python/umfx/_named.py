"""Values that processes find by name."""

from collections.abc import Callable
from typing import Any

from . import _cuda, _message, _native
from ._pool import Pool

_MARK = b"umfx1"


def _open(name: str, device: int, writable: bool, create: bool,
          timeout: float | None) -> _native.Name:
    opener = None if device == _native.HOST else _cuda.gpu(device).heap
    opened = _native.Name(name, opener, writable, create, timeout)
    return _open(name, 0, writable, create, timeout) if opened.needs_opener else opened


def _publish(opened: _native.Name, value: Any, pool: Pool) -> None:
    description, blocks = _message.encode(value, 1, pool._heap, 0)
    block = blocks[0] if blocks else pool._heap.allocate(1)
    if block.device != _native.HOST:
        _cuda.gpu(block.device).synchronize()
    opened.complete(block, _MARK + description)


def named(name: str, create: Callable[[], Any] | None = None, *, timeout: float | None = None,
          writable: bool = False, pool: Pool | None = None, device: object = None) -> Any:
    """The value that this user's processes share under a name. It lasts while any has its arrays.

    If there is none, one caller runs `create` and publishes the result, while the others wait. If
    it fails or dies, the next takes over. Without `create`, this waits for another's.

    timeout: how long to wait for other processes before TimeoutError; None is for ever.
    writable: lets this process write to host arrays.
    pool: where the creator's copy goes; by default, into memory of its own.
    device: the GPU that is to see a value in device memory; by default the first.
    """
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__qualname__}")
    if create is not None and not callable(create):
        raise TypeError("create is a function that returns the value, such as lambda: value")
    opened = _open(name, _cuda.parse_device(device), bool(writable), create is not None, timeout)
    try:
        if create is not None and opened.is_to_be_created:
            _publish(opened, create(), pool or Pool())
        description = opened.description
        block = opened.take_block()
    finally:
        opened.close()
    if description.startswith(_MARK):
        return _message.decode(description[len(_MARK):], [block])
    return _message.decode_foreign(description, block)
