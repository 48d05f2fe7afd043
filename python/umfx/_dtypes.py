"""Data types as JSON values."""

from typing import Any

import numpy as np

from . import _native

_FROM_ANOTHER_PACKAGE = 2


def describe(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype is not None:
        return [describe(dtype.subdtype[0]), dtype.shape]
    if dtype.fields is not None:
        fields = [(name, *dtype.fields[name], None) for name in dtype.names or ()]
        return {"fields": [[name, describe(kind), offset, title]
                           for name, kind, offset, title, *_ in fields],
                "size": dtype.itemsize, "aligned": dtype.isalignedstruct}
    return dtype.name if dtype.isbuiltin == _FROM_ANOTHER_PACKAGE else dtype.str


def _build(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        return np.dtype(description)
    if isinstance(description, list):
        return np.dtype((_build(description[0]), tuple(description[1])))
    fields = description["fields"]
    layout: Any = {"names": [field[0] for field in fields],
                   "formats": [_build(field[1]) for field in fields],
                   "offsets": [field[2] for field in fields],
                   "titles": [field[3] for field in fields],
                   "itemsize": description["size"], "aligned": description["aligned"]}
    dtype: np.dtype[Any] = np.dtype(layout)
    return dtype


def build(description: Any) -> np.dtype[Any]:
    """Refuses a type with objects, whose items a peer could aim anywhere."""
    return _native.shareable_dtype(_build(description))
