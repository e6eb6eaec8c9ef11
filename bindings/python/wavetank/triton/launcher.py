"""Turns the arguments of a Triton kernel into those of its machine code."""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime.jit import TensorWrapper

from .. import arrays, settings
from ..module import Kernel, Shape, _axes, _buffer_names
from . import descriptors, hooks


class Launcher:
    """Triton makes one for each compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature, self._metadata = dict(source.signature), metadata
        self._names: list[str] = []

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        kernel: Kernel,
        packed_metadata: tuple[int, int, int],
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *arguments: object,
    ) -> None:
        __tracebackhide__ = True
        driver, metadata, (warps, clustered, lds) = hooks.active_driver(), self._metadata, packed_metadata
        grid = _axes("grid", (x, y, z))
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if 0 not in grid:
            shape = Shape(
                groups=(grid[0] * clustered, *grid[1:]),
                block=(warps * metadata.warp_size, 1, 1),
                cluster=(clustered, 1, 1) if clustered > 1 else None,
                lds=lds,
                stack=None,
                cooperative=bool(metadata.launch_cooperative_grid),
            )
            flat = self._flatten_all(arguments, math.prod(grid))
            self._names = self._names or _buffer_names([name for name, _, _ in flat])
            values = [_convert(*argument, it.size) for argument, it in zip(flat, kernel._parameters, strict=True)]
            driver.steps += kernel._launch(shape, values, self._names, settings.current(driver._changes)).steps
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _flatten_all(self, arguments: tuple[object, ...], programs: int) -> list[tuple[str, str, Any]]:
        """The name, the type and the value of each argument of the machine code."""
        layouts = iter(getattr(self._metadata, "tensordesc_meta", None) or ())
        pairs = zip(self._signature.items(), arguments, strict=False)
        flat = [part for (name, type), value in pairs for part in self._flatten(str(name), type, value, layouts)]
        for name in ("global_scratch", "profile_scratch"):
            size = programs * getattr(self._metadata, f"{name}_size")
            flat.append((name, "*i8", np.zeros(size, np.uint8) if size else None))
        return flat

    def _flatten(self, name: str, type: Any, value: Any, layouts: Iterator[Any]) -> Iterator[tuple[str, str, Any]]:
        if isinstance(type, tuple):
            for index, pair in enumerate(zip(type, value, strict=True)):
                yield from self._flatten(f"{name}.{index}", *pair, layouts)
        elif type.startswith("tensordesc"):
            if layout := next(layouts, None):
                parts = [descriptors.encode(value, layout, self._metadata.num_warps), *value.shape, *value.strides]
            else:
                parts = decompose_descriptor(value)
            for index, (part_type, part) in enumerate(
                zip(expand_signature([type], layout, "bytes"), parts, strict=True)
            ):
                yield f"{name}.{index}" if index else name, part_type, part
        elif type != "constexpr":
            yield name, type, value


def _convert(name: str, type: str, value: Any, size: int) -> object:
    """Numbers are narrowed as Triton's own launcher does it."""
    if type.startswith("*"):
        value = value.base if isinstance(value, TensorWrapper) else value
        if value is None or isinstance(value, int) or arrays.is_array(value):
            return value
        raise TypeError(f"`{name}` must be a NumPy array or a tensor with `__dlpack__`, not {value.__class__.__name__}")
    if type == "bytes":
        # A descriptor of one or two axes needs only its first groups.
        return value[:size]
    if type == "fp16":
        return np.float16(value)
    if type == "fp64":
        return np.float64(value)
    if type in ("fp32", "f32", "bf16"):
        return bytes(ctypes.c_float(value))[4 - size :]
    number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    return (number % (1 << 8 * size)).to_bytes(size, "little")
