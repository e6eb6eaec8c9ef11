"""The host memory behind an array, which a kernel works on in place."""

from __future__ import annotations

import array
import weakref
from typing import Any, NamedTuple

import numpy as np

from . import dlpack
from .errors import InputError


class Extent(NamedTuple):
    """From the lowest element of a view to the end of its highest."""

    low: int
    high: int
    start: int
    """The address of the first element."""
    writable: bool
    owner: object
    """Keeps the memory alive."""


def is_array(value: object) -> bool:
    if isinstance(value, np.ndarray | bytearray | memoryview | array.array):
        return True
    return hasattr(value, "__dlpack__") and not isinstance(value, np.generic)


def extent_of(value: Any) -> Extent:
    owner: object
    if isinstance(value, bytearray | memoryview | array.array):
        value = np.asarray(memoryview(value))
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject or not value.dtype.isnative:
            raise InputError(f"a kernel cannot use an array of {value.dtype}; convert it with `astype`")
        start, shape, strides, size = value.ctypes.data, value.shape, value.strides, value.itemsize
        writable, owner = value.flags.writeable, value
    else:
        start, shape, strides, size, _, writable, owner = dlpack.layout_of(value)
    if 0 in shape:
        return Extent(start, start, start, writable, owner)
    low, high = start, start + size
    for length, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (length - 1) * stride
        else:
            high += (length - 1) * stride
    return Extent(low, high, start, writable, owner)


# Each array's owner by its id and its addresses, with the extent if that cannot change.
_pinned: dict[tuple[int, int, int], tuple[weakref.ref[Any], Extent | None]] = {}


def address_of(value: Any) -> int:
    """The address of an array's first element, for a table of pointers or a struct.

    It is the host's own address. From now on every launch can reach the array there, for as long as the array lives.
    """
    if not (isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")):
        raise TypeError(f"expected a NumPy array or a tensor, not {type(value).__name__}")
    extent, fixed = extent_of(value), None
    if isinstance(value, np.ndarray):
        # A view may be gone long before its memory is.
        while isinstance(value.base, np.ndarray):
            value = value.base
        fixed = extent._replace(owner=None)
    key = (id(value), extent.low, extent.high)
    _pinned[key] = (weakref.ref(value, lambda _: _pinned.pop(key, None)), fixed)
    return extent.start


def pinned() -> list[Extent]:
    """Those that `address_of` has been asked about, and that are still alive."""
    alive = ((reference(), fixed) for reference, fixed in _pinned.copy().values())
    return [fixed._replace(owner=value) if fixed else extent_of(value) for value, fixed in alive if value is not None]
