"""Reads where a tensor lies from its DLPack capsule. NumPy's own reader refuses bfloat16 and the 8-bit floats."""

from __future__ import annotations

import ctypes as c
import math
from typing import Any, NamedTuple

from .errors import InputError

_CPU, _CUDA_HOST, _ROCM_HOST = 1, 3, 11
_READ_ONLY, _COPIED = 1, 2
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_NAMED = {6: "bool", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"}


class _Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_size_t),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class _Versioned(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))
_pointer_of = c.PYFUNCTYPE(c.c_size_t, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))


class Layout(NamedTuple):
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    item_size: int
    type: str
    writable: bool
    owner: object
    """Keeps the memory alive."""


def layout_of(tensor: Any) -> Layout:
    # torch does not export a tensor that records gradients.
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    try:
        capsule = tensor.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = tensor.__dlpack__()
    # The capsule is never marked as consumed, so it lets go of the tensor when it is dropped.
    name = _name_of(capsule)
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(_pointer_of(capsule, name))
        if versioned.major != 1:
            raise InputError(f"the tensor has DLPack version {versioned.major}, not 1")
        found, flags = versioned.tensor, versioned.flags
    else:
        found, flags = _Tensor.from_address(_pointer_of(capsule, b"dltensor")), 0
    if found.device_type not in (_CPU, _CUDA_HOST, _ROCM_HOST):
        raise InputError("the tensor is not on the CPU")
    if found.bits * found.lanes % 8:
        raise InputError("the tensor's elements are not whole bytes; pass a view of it as uint8")
    size, shape = found.bits * found.lanes // 8, tuple(found.shape[: found.ndim] if found.ndim else ())
    steps = (
        found.strides[: found.ndim] if found.strides else [math.prod(shape[axis + 1 :]) for axis in range(found.ndim)]
    )
    type_name = _NAMED.get(found.code) or f"{_FAMILIES.get(found.code, 'opaque')}{found.bits}"
    # A store to a copy would be lost, so it is reported instead.
    writable = not flags & (_READ_ONLY | _COPIED)
    strides = tuple(size * step for step in steps)
    return Layout(found.data + found.byte_offset, shape, strides, size, type_name, writable, capsule)
