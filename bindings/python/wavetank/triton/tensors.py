"""Makes arrays look to Triton as torch's tensors do."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from triton._utils import type_canonicalisation_dict

from .. import arrays, dlpack


class Tensor(np.ndarray[Any, Any]):
    """A NumPy array with the methods of a torch tensor that Triton's own code calls."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def element_size(self) -> int:
        return self.itemsize

    def numel(self) -> int:
        return self.size

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def zero_(self) -> Tensor:
        self[...] = 0
        return self

    def clone(self) -> Tensor:
        return self.copy(order="K")

    def copy_(self, other: Any) -> Tensor:
        self[...] = other
        return self


def tensor(array: np.ndarray[Any, Any]) -> Tensor:
    """A view for `TensorDescriptor` and `triton.reinterpret`. A launch itself needs none."""
    return array.view(Tensor)


class _Pointer:
    """All that Triton asks of an argument when it chooses what to compile."""

    def __init__(self, array: Any) -> None:
        self._extent = arrays.extent_of(array)
        # A string, since Triton tells types apart by their hashes, which NumPy's 8-bit floats share.
        self.dtype = array.dtype.name if isinstance(array, np.ndarray) else dlpack.layout_of(array).type
        if self.dtype not in type_canonicalisation_dict:
            raise TypeError(f"Triton has no type for an array of {self.dtype}")

    def data_ptr(self) -> int:
        return self._extent.start

    def ptr_range(self) -> int:
        """Below 2 GiB, Triton may use buffer instructions, which take no negative offset."""
        low, high, start, *_ = self._extent
        return high - start if low == start else 1 << 32


def for_specialization(value: Any) -> Any:
    if isinstance(value, np.ndarray) or (hasattr(value, "__dlpack__") and not hasattr(value, "data_ptr")):
        return _Pointer(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        items = [for_specialization(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if hasattr(value, "block_shape") and isinstance(getattr(value, "base", None), np.ndarray):
        value = copy.copy(value)
        value.base = _Pointer(value.base)
    return value
