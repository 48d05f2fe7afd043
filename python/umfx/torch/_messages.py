"""Lets tensors travel through channels and names, as arrays with a note of their type."""
import weakref
from typing import Any

import numpy as np
import torch

from .. import _message
from .._device import DeviceArray

# NumPy lacks many of PyTorch's types, so each travels as the type that has its size.
_CARRIERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}

# A message has one copy of each array object. Tied weights are two tensors, so they must get one.
_arrays: "weakref.WeakValueDictionary[Any, Any]" = weakref.WeakValueDictionary()


class _OnDevice:
    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__


def _reduce(tensor: Any) -> Any:
    if (type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided
            or tensor.is_quantized or tensor.is_nested or not (tensor.is_cpu or tensor.is_cuda)):
        raise TypeError("only plain dense tensors on the host or a CUDA device can be sent; "
                        "convert this one, or send its parts")
    plain = tensor.detach().resolve_conj().resolve_neg().view(_CARRIERS[tensor.element_size()])
    place = plain.device, plain.data_ptr(), plain.dtype, plain.shape, plain.stride()
    array = _arrays.setdefault(place, _OnDevice(plain) if plain.is_cuda else plain.numpy())
    return (array, str(tensor.dtype).removeprefix("torch."), tensor.requires_grad,
            isinstance(tensor, torch.nn.Parameter))


def _rebuild(parts: Any) -> Any:
    array, type_name, requires_grad, is_parameter = parts
    dtype = vars(torch).get(type_name)
    # PyTorch ends the process for a negative stride in DLPack.
    if (not isinstance(array, (np.ndarray, DeviceArray)) or not isinstance(dtype, torch.dtype)
            or dtype.itemsize != array.dtype.itemsize or min(array.strides, default=0) < 0):
        raise ValueError("it has a tensor that is damaged")
    tensor = torch.from_numpy(array) if isinstance(array, np.ndarray) else torch.from_dlpack(array)
    tensor = tensor.view(dtype)
    learns = bool(requires_grad) and (tensor.is_floating_point() or tensor.is_complex())
    return torch.nn.Parameter(tensor, learns) if is_parameter else tensor.requires_grad_(learns)


def register() -> None:
    _message.register(torch.Tensor, "torch.Tensor", _reduce, _rebuild)
