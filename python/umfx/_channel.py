"""Channels.

A value travels as one message of the library's for each of its blocks, all to one receiver. Each
header starts with _PART, and the last goes on with the value's description.
"""

import math
import operator
import os
import struct
import threading
import time
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from . import _cuda, _message, _native
from ._native import HOST, Block
from ._pool import Pool, default_pool

_MARK = b"umfx1"
# The mark, this part's number, how many follow, and the sender's device.
_PART = struct.Struct("<5sHHi")
_ONLY_PART = _PART.pack(_MARK, 0, 0, HOST)
_DEFAULT_DEPTH = 64
_MOST_UNFINISHED = 256
# Closing an end wakes no event loop, so each looks again this often.
_LOOK_AGAIN_SECONDS = 0.25

_Self = TypeVar("_Self", bound="_End")


class _Deadline:
    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError("a timeout is a number of seconds that is not negative, or None")
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        return None if self._end is None else max(self._end - time.monotonic(), 0)


def _wait_for(turn: "threading.RLock", deadline: _Deadline) -> None:
    left = deadline.left()
    if not turn.acquire(timeout=-1 if left is None else min(left, threading.TIMEOUT_MAX)):
        raise TimeoutError("another thread was waiting on this end all the time")


def _release(turn: "threading.RLock") -> None:
    # Ctrl-C may strike just before or after the lock is taken, and only the lock knows which.
    try:
        turn.release()
    except RuntimeError:
        pass


class _End:
    _sends: bool

    def __init__(self, name: str, flags: int, depth: int, options: dict[str, Any]) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__qualname__}")
        self.name = name
        self.closed = False
        self._options = options
        self._arguments = name, self._sends, flags, depth
        self._forget()
        self._open()
        _ends.add(self)

    def _forget(self) -> None:
        self._end: _native.End | None = None
        # The parts of one value are not mixed with another thread's.
        self._turn = threading.RLock()

    def _open(self) -> _native.End:
        if self.closed:
            raise ValueError("the channel is closed")
        if self._end is None:
            self._end = _native.End(*self._arguments)
        return self._end

    def close(self) -> None:
        """What was sent is still delivered, and what was received stays valid."""
        self.closed = True
        end = self._end
        self._forget()
        if end is not None:
            end.close()

    def fileno(self) -> int:
        """A descriptor for `select`. When it is ready, call with timeout=0 until TimeoutError."""
        return self._open().wait_handle()

    def stats(self) -> dict[str, int]:
        """The channel's `senders` and `receivers`, and this end's blocks that are `waiting`, in
        use (`blocks`), `dropped` or `lost`."""
        return self._open().statistics()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' * self.closed}umfx.{type(self).__name__} {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (type(self), self.name, self._options)


def _reopen(kind: Any, name: str, options: dict[str, Any]) -> Any:
    return kind(name, **options)


def _forget_parents_ends() -> None:
    for end in list(_ends):
        end._forget()


_ends: "weakref.WeakSet[_End]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_forget_parents_ends)


class Sender(_End):
    """A sending end of the channel with that name. A worker that is given one opens its own.

    depth: how many blocks may wait for each receiver.
    to_all: each value goes to every receiver, and not to one of them.
    latest: never wait, but drop the oldest value.
    pool: where copies of arrays that are not shared go.
    """

    _sends = True
    _gpus: frozenset[_cuda.Gpu] = frozenset()

    def __init__(self, name: str, *, depth: int | None = None, to_all: bool = False,
                 latest: bool = False, pool: Pool | None = None) -> None:
        if depth is not None and not 0 < operator.index(depth) < 2**32:
            raise ValueError(f"a depth is a positive number of messages, not {depth}")
        self._heap = (pool or default_pool())._heap
        # A value must fit into an empty queue, and be dropped whole.
        self._most_blocks = 1 if latest else min(depth or _DEFAULT_DEPTH, 2**16)
        super().__init__(name, _native.TO_ALL * bool(to_all) | _native.LATEST * bool(latest),
                         depth or 0, dict(depth=depth, to_all=to_all, latest=latest, pool=pool))

    def send(self, value: Any, timeout: float | None = None) -> None:
        """Sends an array, bytes, a small value, or a dict, list or tuple of those.

        Shared arrays go by reference, and others are copied once. This waits for a receiver with
        room; after TimeoutError, nothing arrives.
        """
        end = self._end or self._open()
        deadline = _FOREVER if timeout is None else _Deadline(timeout)
        description, blocks = _message.encode(value, self._most_blocks, self._heap, timeout)
        turn = self._turn
        try:
            if not turn.acquire(False):
                _wait_for(turn, deadline)
            if len(blocks) == 1 and blocks[0].device == HOST:
                end.send(blocks[0], _ONLY_PART + description, False, deadline.left())
            elif not blocks:
                end.send(None, _ONLY_PART + description, False, deadline.left())
            else:
                self._send_parts(end, description, blocks, deadline)
        finally:
            _release(turn)

    def _send_parts(self, end: _native.End, description: bytes, blocks: list[Block],
                    deadline: _Deadline) -> None:
        for number, block in enumerate(blocks):
            stream = 0
            if block.device != HOST:
                gpu = _cuda.gpu(block.device)
                self._gpus |= {gpu}
                stream = gpu.stream
            following = len(blocks) - 1 - number
            header = _PART.pack(_MARK, number, following, block.device)
            end.send(block, header if following else header + description, number != 0,
                     deadline.left(), stream)

    def close(self) -> None:
        # A device array is lost if this process ends before the work on it has.
        for gpu in self._gpus:
            if not gpu.inherited:
                gpu.synchronize()
        super().close()

    def __del__(self) -> None:
        if self._gpus:
            self.close()


class Receiver(_End):
    """A receiving end of the channel with that name. A worker that is given one opens its own.

    `for` and `async for` give each value, until all senders have closed or died.

    read_only: host arrays arrive mapped for reading alone.
    outlast_senders: when all senders have gone, wait for new ones.
    device: the GPU that is to see device arrays; by default the first such array's.
    """

    _sends = False

    def __init__(self, name: str, *, read_only: bool = False, outlast_senders: bool = False,
                 device: object = None) -> None:
        self._device = _cuda.parse_device(device)
        super().__init__(name, _native.READ_ONLY * bool(read_only)
                         | _native.OUTLAST_SENDERS * bool(outlast_senders), 0,
                         dict(read_only=read_only, outlast_senders=outlast_senders, device=device))

    def _forget(self) -> None:
        super()._forget()
        self._unfinished: dict[int, list[Block]] = {}

    def receive(self, timeout: float | None = None) -> Any:
        """The next value. Raises TimeoutError, or EOFError once all senders have gone."""
        end = self._end or self._open()
        deadline = _FOREVER if timeout is None else _Deadline(timeout)
        turn = self._turn
        try:
            if not turn.acquire(False):
                _wait_for(turn, deadline)
            while True:
                header, block, sender = end.receive(deadline.left())
                if not sender:
                    gpu = _cuda.gpu(self._device_for(header))
                    end.set_opener(gpu.heap, gpu.stream)
                elif not header.startswith(_MARK) or len(header) < _PART.size:
                    return _message.decode_foreign(header, block)
                elif (blocks := self._gather(header, block, sender)) is not None:
                    break
        except EOFError:
            self._unfinished.clear()
            raise
        finally:
            _release(turn)
        return _message.decode(header[_PART.size:], blocks)

    def _device_for(self, header: bytes) -> int:
        if self._device == HOST and header.startswith(_MARK) and len(header) >= _PART.size:
            return max(int(_PART.unpack_from(header)[3]), 0)
        return max(self._device, 0)

    def _gather(self, header: bytes, block: Block | None, sender: int) -> list[Block] | None:
        """All blocks of a value, if this part is its last.

        A value is dropped if its sender gave up half way, or began it before this end was open.
        """
        earlier = self._unfinished.pop(sender, [])
        _, number, following, _ = _PART.unpack_from(header)
        if number not in (0, len(earlier)):
            return None
        blocks = earlier if number else []
        if block is not None:
            blocks.append(block)
        if not following:
            return blocks
        if len(self._unfinished) == _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[sender] = blocks
        return None

    async def receive_async(self, timeout: float | None = None) -> Any:
        """As `receive`, for asyncio. Cancelling it loses nothing."""
        import asyncio

        deadline = _Deadline(timeout)
        loop = asyncio.get_running_loop()
        # A steady flow must not starve the other tasks.
        await asyncio.sleep(0)
        while True:
            watched = self.fileno()
            try:
                return self.receive(0)
            except TimeoutError:
                left = deadline.left()
                if left == 0:
                    raise
            ready = asyncio.Event()
            # A loop has one reader for a descriptor, and several tasks may wait.
            copy = os.dup(watched)
            timer = loop.call_later(min(left or math.inf, _LOOK_AGAIN_SECONDS), ready.set)
            try:
                loop.add_reader(copy, ready.set)
                await ready.wait()
            finally:
                timer.cancel()
                loop.remove_reader(copy)
                os.close(copy)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            return self.receive()
        except EOFError:
            raise StopIteration from None

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.receive_async()
        except EOFError:
            raise StopAsyncIteration from None


_FOREVER = _Deadline(None)
