"""Arrays that move between processes without a copy, and never leak.

`empty`, `zeros` and `share` give NumPy arrays in shared memory. Any queue, pipe, pool or executor
of `multiprocessing` passes them by reference, and so do `Sender` and `Receiver`. `named` loads a
value once for all processes. A `Pool` adds a limit, a placement or a GPU.
"""

from . import _native, _pickling, _workers
from ._channel import Receiver, Sender
from ._cupy import use_for_cupy
from ._device import DeviceArray
from ._named import named
from ._native import empty, zeros
from ._pool import Pool, PoolStats, default_pool, is_shared, share

__all__ = ["DeviceArray", "Pool", "PoolStats", "Receiver", "Sender", "default_pool", "empty",
           "is_shared", "named", "share", "use_for_cupy", "zeros"]
__version__ = _native.VERSION

for _public in (DeviceArray, Pool, PoolStats, Receiver, Sender):
    _public.__module__ = __name__

_pickling.install()
_workers.install()
