"""Turns Python's values into the bytes of a kernel's arguments."""

from __future__ import annotations

import ctypes
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .errors import InputError

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_FLOAT_TYPES = ("half", "float", "double")
_C_VALUES = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union)


@dataclass(frozen=True)
class Lds:
    """Dynamic LDS for an OpenCL `local` pointer."""

    bytes: int


class Parameter(NamedTuple):
    """An explicit argument, as the kernel's metadata describes it."""

    name: str | None
    size: int
    kind: str
    type: str | None


def to_bytes(value: object, parameter: Parameter | None) -> bytes:
    if value is None:
        return bytes(8)
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, (bytes, *_C_VALUES)):
        return bytes(value)
    if not isinstance(value, int | float):
        raise TypeError(f"expected an array, a number, bytes or None, not {type(value).__name__}")
    if parameter is None:
        example = "np.float32" if isinstance(value, float) else "np.int32"
        raise InputError(f"the kernel's metadata gives it no size, so write it as {example}({value}) or the like")
    size = parameter.size
    if isinstance(value, int) and parameter.type not in _FLOAT_TYPES:
        if size > 8 or not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise InputError(f"{value} does not fit an argument of {size} bytes")
        return value.to_bytes(size, "little", signed=value < 0)
    if parameter.kind != "by_value" or parameter.type not in (None, *_FLOAT_TYPES) or size not in _FLOAT_FORMATS:
        raise InputError(f"{value} does not fit a {parameter.type or parameter.kind} of {size} bytes")
    try:
        return struct.pack(_FLOAT_FORMATS[size], value)
    except OverflowError:
        raise InputError(f"{value} is too large for a float of {size} bytes") from None
